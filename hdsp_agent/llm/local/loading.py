"""Chooses the model, device, number format and threads, and loads the weights. All of it blocks."""

import contextlib
import functools
import math
import os
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from hdsp_agent.llm.local import int8
from hdsp_agent.llm.local.download import model_folder
from hdsp_agent.llm.local.generator import Generator
from hdsp_agent.llm.local.reporter import Reporter
from hdsp_agent.llm.local.wire import WorkerConfig
from hdsp_agent.llm.model import ModelError

_FILES_ONLY = {"local_files_only": True, "trust_remote_code": False}


def load(config: WorkerConfig, reporter: Reporter) -> Generator:
    _fit_threads_to_quota()
    if not _usable(config.device):
        model = config.fallback or config.model
        reporter.report("status", f"PyTorch cannot use {config.device}, so {model} runs on the CPU")
        return _load(model, "cpu", reporter)
    try:
        return _load(config.model, config.device, reporter)
    except ModelError as error:
        if not config.fallback:
            raise
        reporter.report("status", f"Using {config.fallback} instead. {error.message}")
    # Outside the handler, whose traceback would keep the first model's weights in memory.
    return _load(config.fallback, config.device, reporter)


def _load(model: str, device: str, reporter: Reporter) -> Generator:
    folder = model_folder(model, functools.partial(reporter.report, "status"))
    reporter.report("status", f"Loading {model} on {device}")
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, **_FILES_ONLY)
        network = _network(folder, device)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        raise ModelError(
            "setup",
            f"Could not load {model}: {cause}",
            "It must be a transformers chat model with safetensors weights and no code of its own, "
            "and fit in memory.",
        ) from error
    if not tokenizer.chat_template:
        raise ModelError("setup", f"{model} has no chat template.", "Choose its instruct variant.")
    return Generator(model, tokenizer, network)


def _network(folder: Path, device: str) -> Any:
    read = functools.partial(
        AutoModelForCausalLM.from_pretrained, folder, use_safetensors=True, **_FILES_ONLY
    )
    if device != "cpu":
        has_bfloat16 = device != "mps" and torch.cuda.get_device_capability(device)[0] >= 8
        return read(dtype=torch.bfloat16 if has_bfloat16 else torch.float16).to(device)
    if product := int8.product_for(AutoConfig.from_pretrained(folder, **_FILES_ONLY)):
        return int8.quantize(read(dtype="auto"), product)
    # Most processors emulate bfloat16, and then read a prompt several times slower.
    return read(dtype=torch.float32)


def _usable(device: str) -> bool:
    try:
        return bool(torch.ones(1, device=device).add(1).item())
    except (AssertionError, ImportError, RuntimeError):
        return False


def _fit_threads_to_quota() -> None:
    """In a container torch counts the host's cores, not the share that it may use."""
    if "OMP_NUM_THREADS" in os.environ:
        return
    with contextlib.suppress(OSError, ValueError):  # No cgroup, or no limit ("max").
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        torch.set_num_threads(min(torch.get_num_threads(), math.ceil(quota / period)))
