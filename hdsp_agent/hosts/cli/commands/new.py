"""`new`: a project, in a folder of its own, from a description."""

import contextlib
import re
from argparse import Namespace
from pathlib import Path

from hdsp_agent.hosts.cli.commands.run import exit_status, start
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.runs.manager import Origin
from hdsp_agent.runs.requests import request_from

_NAME = re.compile(r"\w[\w.-]{0,79}")


def _prepare_folder(folder: Path) -> bool:
    """Whether the folder had to be made. One that exists may hold data, but no project."""
    try:
        if not folder.is_dir():
            folder.mkdir()
            return True
        if any(folder.glob("*.ipynb")) or any(folder.glob("*.toml")) or any(folder.rglob("*.py")):
            hint = "Choose another name, or work in it with `hdsp-agent run --playbook feature`."
            raise AgentError("bad_usage", f"The folder {folder.name} holds a project already.", hint)
    except OSError as error:
        message = f"Cannot make the folder {folder.name}: {error.strerror}."
        raise AgentError("bad_usage", message, "Choose another name or place.") from None
    return False


def new(arguments: Namespace) -> int:
    name, description = arguments.name, arguments.description.strip()
    if not _NAME.fullmatch(name):
        message = f"{name!r} cannot be a project's name."
        raise AgentError("bad_usage", message, "Use letters, digits, dots, hyphens and underscores.")
    if not description:
        raise AgentError("bad_usage", "The description is empty.", "Say what the project is to do.")
    request = request_from(
        prompt=f"Create the project {name} in this folder: {description}",
        mode="plan",
        notebook=f"{name}.ipynb",
        playbook="project",
    )
    folder = Path(name).resolve()
    was_created = _prepare_folder(folder)
    try:
        return exit_status(start(arguments, request, Origin(folder, approve=arguments.yes)))
    finally:
        if was_created:
            with contextlib.suppress(OSError):  # it is empty only if the settings were refused
                folder.rmdir()
