"""Finds a model's files: in a folder, in the Hugging Face cache, or else on the Hub. All of it blocks."""

import json
import time
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import tqdm, validate_repo_id

from hdsp_agent.llm.model import ModelError

_WEIGHTS = "model*.safetensors"
_NEEDED = (
    _WEIGHTS,
    "model.safetensors.index.json",
    "config.json",
    "generation_config.json",
    "tokenizer*",
    "chat_template.*",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.*",
    "merges.txt",
)
_LISTING_SECONDS = 30
_SECONDS_BETWEEN_REPORTS = 2


def model_folder(model: str, status: Callable[[str], None]) -> Path:
    """Uses the network only if the model is not all on disk."""
    if Path(model).is_dir():
        return Path(model)
    try:
        validate_repo_id(model)
    except HFValidationError as error:
        raise ModelError(
            "setup",
            f"{model!r} is neither a folder nor the name of a model on Hugging Face.",
            "Use `local:OWNER/NAME` or `local:FOLDER`.",
        ) from error
    config = try_to_load_from_cache(model, "config.json")
    if isinstance(config, str) and _is_complete(Path(config).parent):
        return Path(config).parent
    try:
        return _download(model, status)
    except ModelError:
        raise
    except Exception as error:  # The Hub client, its HTTP library and the disk each have their own errors.
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise ModelError(
            "setup",
            f"Could not download {model}: {cause}",
            "Check the name, the network and the free disk space, or use `local:FOLDER` with a copy of it.",
        ) from error


def _is_complete(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    weights = (
        json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    )
    return all((folder / name).exists() for name in {*weights, "tokenizer_config.json"})


def _download(model: str, status: Callable[[str], None]) -> Path:
    listing = HfApi().model_info(model, files_metadata=True, timeout=_LISTING_SECONDS)
    sizes = {
        # A mirror may list files without their sizes.
        file.rfilename: file.size or get_hf_file_metadata(hf_hub_url(model, file.rfilename)).size or 0
        for file in listing.siblings or ()
        if "/" not in file.rfilename and any(fnmatch(file.rfilename, pattern) for pattern in _NEEDED)
    }
    if not any(fnmatch(name, _WEIGHTS) for name in sizes):
        raise ModelError(
            "setup",
            f"{model} has no safetensors weights.",
            "Choose a transformers model. For GGUF files, serve them and use `ollama:` or `compatible:`.",
        )
    progress = _DownloadProgress(model, sum(sizes.values()), status)
    # Weights come last, so that having them means having everything.
    for name in sorted(sizes, key=lambda name: fnmatch(name, _WEIGHTS)):
        path = hf_hub_download(model, name, tqdm_class=progress.bar_class())
        progress.finished_bytes += sizes[name]
    status(f"Downloaded {model}")
    return Path(path).parent


class _DownloadProgress:
    """Turns the Hub client's progress bars, one a file, into status lines about the whole model."""

    def __init__(self, model: str, total_bytes: int, status: Callable[[str], None]) -> None:
        size = f"{total_bytes / 1e9:.1f} GB" if total_bytes >= 1e9 else f"{total_bytes / 1e6:.0f} MB"
        self.finished_bytes = 0
        self._total_bytes = max(total_bytes, 1)
        self._title = f"Downloading {model} ({size}, first use only)"
        self._status = status
        self._percent = 0
        self._reported_at = 0.0
        status(self._title)

    def bar_class(self) -> Any:
        report = self._report

        class Bar(tqdm):  # type: ignore[misc]
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(*args, **options | {"disable": True})

            def update(self, n: float | None = 1) -> None:
                self.n += n or 0
                report(self.n)

        return Bar

    def _report(self, file_bytes: float) -> None:
        percent = min(int(100 * (self.finished_bytes + file_bytes) / self._total_bytes), 100)
        if percent > self._percent and time.monotonic() - self._reported_at >= _SECONDS_BETWEEN_REPORTS:
            self._percent, self._reported_at = percent, time.monotonic()
            self._status(f"{self._title}: {percent}%")
