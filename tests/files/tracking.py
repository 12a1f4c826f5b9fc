"""Runs cells and commands under file tracking, below the level of a run."""

import itertools
import os
import stat
import subprocess
from pathlib import Path

from hdsp_agent.files.history import FileHistory, FilePermissions
from hdsp_agent.kernel.probe_client import ProbeClient
from hdsp_agent.kernel.probe_rpc import call_here

ANYWHERE = {"overwrite_data": ["*"], "delete_data": ["*"]}
EVERYTHING = FilePermissions(ANYWHERE, ANYWHERE)
NOTHING = FilePermissions()


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def contents(root):
    """Each file's bytes and mode, each folder's mode, and each link's target."""
    found = {}
    for at, folders, files in os.walk(root):
        for path in (Path(at, name) for name in (*folders, *files)):
            mode = stat.S_IMODE(path.lstat().st_mode)
            found[str(path.relative_to(root))] = (
                os.readlink(path) if path.is_symlink() else (path.is_file() and path.read_bytes(), mode)
            )
    return found


def kinds(changes):
    return {change.path: change.kind for change in changes}


class Steps:
    def __init__(self, root, store, kernel=None):
        self.root, self.store, self.kernel = root, store, kernel
        self.history = FileHistory(call_here, store, root=root, cwd=root)
        self.execution, self.ran = None, []
        self._numbers = itertools.count(1)

    def command(self, line, *targets, may=EVERYTHING, meanwhile=lambda: None):
        self.ran.append(line)
        number = next(self._numbers)
        if self.history.begin(self.history.request(number, [*targets, ("command", line)], may)):
            subprocess.run(["bash", "-ec", line], cwd=self.root, check=True)
        meanwhile()
        return self.history.changes(number)

    async def cell(self, code, *targets, may=EVERYTHING, on_outputs=lambda _: None, status="ok"):
        self.ran.append(code)
        number = next(self._numbers)
        files = self.history.request(number, targets, may)
        assert (await ProbeClient(self.kernel).before_step(str(number), code, files=files)).tracks_files
        self.execution = await self.kernel.run(code, on_outputs)
        assert self.execution.status == status, (self.execution.error_name, self.execution.error_value, code)
        return self.history.changes(number)

    async def user_runs(self, code):
        execution = await self.kernel.run(code, lambda _: None)
        assert execution.status == "ok", execution.error_value

    def conflicts(self, *steps):
        return self.history.conflicts([step.files + step.folders for step in steps])

    def restore(self, *steps):
        return self.history.restore([step.files + step.folders for step in steps])

    def undo(self, *steps):
        assert self.conflicts(*steps) == [], (self.conflicts(*steps), self.ran)
        outcome = self.restore(*steps)
        assert (outcome.not_restored, outcome.failed) == ({}, {}), (
            outcome.not_restored,
            outcome.failed,
            self.ran,
        )
        return outcome

    def kept(self, name):
        return [path.read_text() for path in (self.store / "v1" / "removed").rglob(name)]
