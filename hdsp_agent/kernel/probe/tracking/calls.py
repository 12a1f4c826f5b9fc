"""The functions that the host calls, with JSON in and out: in its own process, or in a gateway's kernel."""

from __future__ import annotations

import base64
import contextlib
import os
import shutil
import threading
import time
from collections.abc import Iterator
from typing import Any, TypedDict

from ..disk import first_folder
from ..paths import ProbeError
from ..source import parse
from .audit import CellAudit, working_folder
from .journal import Journal
from .places import Places, real_path
from .restore import Restorer
from .states import FileState, decode
from .store import Store
from .tracker import Permissions, Tracker, WriteRefused

REMOTE_STORE_SECONDS = 30 * 24 * 3600


class Site(TypedDict):
    """Where a run works. For a gateway's kernel `root` and `cwd` are empty, and `store` is the run's id."""

    root: str
    cwd: str
    store: str


_open: dict[tuple[str, int], Tracker] = {}
_lock = threading.Lock()


def _opened(site: Site) -> tuple[Store, Places]:
    root, cwd, store = site["root"] or first_folder(), site["cwd"] or first_folder(), site["store"]
    store = store if site["root"] else os.path.join(_remote_stores(), store)
    return Store(store), Places(root, cwd, store)


def _remote_stores() -> str:
    from jupyter_core.paths import jupyter_data_dir  # ipykernel has imported it

    return os.path.join(os.path.realpath(jupyter_data_dir()), "hdsp-agent", "remote-backups")


def _prune_remote_stores() -> None:
    with contextlib.suppress(OSError), os.scandir(_remote_stores()) as entries:
        for entry in entries:
            if entry.stat().st_mtime < time.time() - REMOTE_STORE_SECONDS:
                shutil.rmtree(entry.path, ignore_errors=True)


@contextlib.contextmanager
def _storage_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot keep a record of file changes in {error.filename}: {error.strerror}."
        raise ProbeError("storage", message, "Free some space, or fix the folder's permissions.") from None


def _new_tracker(site: Site, action: int, permissions: dict[str, Any], cwd: str = "") -> Tracker:
    store, places = _opened(site)
    if action == 1 and not site["root"]:
        _prune_remote_stores()
    return Tracker(store, action, places, Permissions(**permissions), cwd or places.cwd)


def can_track(site: Site) -> bool:
    """False in a kernel that a local kernel spec starts in a container, or as another user."""
    return not site["root"] or os.access(os.path.dirname(os.path.dirname(site["store"])), os.W_OK)


@contextlib.contextmanager
def tracking_cell(code: str, request: dict[str, Any]) -> Iterator[None]:
    tracker = _new_tracker(request["site"], request["action"], request["permissions"], working_folder())
    try:
        with CellAudit(tracker, parse(code), request["targets"]).listening():
            yield
    finally:
        tracker.close(working_folder())


def begin_tracking(site: Site, action: int, permissions: dict[str, Any], targets: list[list[str]]) -> bool:
    """For an action that raises no audit events. False if it must not run until a person allows it."""
    tracker = _new_tracker(site, action, permissions)
    with _storage_errors(), contextlib.suppress(WriteRefused):
        with _lock:
            for (store, _), other in _open.items():
                if store == site["store"]:
                    tracker.journal.overlapping.append(other.journal)
                    other.journal.overlapping.append(tracker.journal)
            _open[site["store"], action] = tracker
        tracker.start(targets, tracker.places.cwd)
    return not tracker.journal.stops


def tracked_changes(site: Site, action: int) -> dict[str, Any]:
    """What an action changed. If it was cut off, that is what differs now from its journal."""
    store, places = _opened(site)
    with _lock:
        tracker = _open.pop((site["store"], action), None)
    journal = tracker.journal if tracker else Journal(store, action, places)
    with _storage_errors():
        journal.load()
        if tracker:
            tracker.close(places.cwd)
        elif journal.after is None:
            journal.close({}, [])
    return {
        "changes": journal.changes(),
        "stops": journal.stops,
        "folders": journal.folders,
        "is_incomplete": journal.is_incomplete,
    }


def locate(site: Site, text: str, folders: list[str]) -> list[tuple[str, bool]]:
    """The name of what `text` stands for in each of `folders`, and whether that exists."""
    places = _opened(site)[1]
    with contextlib.suppress(OSError, ValueError):
        paths = [real_path(os.path.expanduser(text), folder) for folder in folders or [places.cwd]]
        return [(places.name(path), os.path.lexists(path)) for path in dict.fromkeys(paths)]
    return []


def file_conflicts(site: Site, actions: list[list[dict[str, Any]]]) -> list[str]:
    return Restorer(*_opened(site), actions).conflicts()


def restore_files(site: Site, actions: list[list[dict[str, Any]]]) -> dict[str, Any]:
    return Restorer(*_opened(site), actions).restore()


def read_backup(site: Site, mark: str) -> str | None:
    """As base64."""
    data = _opened(site)[0].read(decode(mark) or FileState())
    return None if data is None else base64.b64encode(data).decode()


def add_backup(site: Site, data: str) -> None:
    with _storage_errors():
        _opened(site)[0].add(base64.b64decode(data))


def lacking_backups(site: Site, marks: list[str]) -> list[str]:
    store = _opened(site)[0]
    return [mark for mark in marks if not store.holds(decode(mark) or FileState())]


OFFERED = (
    *(begin_tracking, tracked_changes, locate, file_conflicts, restore_files),
    *(read_backup, add_backup, lacking_backups),
)
