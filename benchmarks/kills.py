"""Kills the server and the command line in turn, at random moments of a run. Needs the test extra.

    python -m benchmarks.kills [--kills 200] [--seed 1] [--only NUMBER]

After each `kill -9` the run is undone at once, or finished and then undone. The exit status is 1 if a
finished step or a cell was lost, a step ran again unasked, or a file was not restored.
"""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter

import httpx2
import nbformat
import psutil

from benchmarks.common import scratch
from benchmarks.server import Server
from hdsp_agent.runs.archive import read_state
from hdsp_agent.runs.log import Reader
from tests.hosts.cli.support import hdsp, logs, sources, spawned, wait_for
from tests.support.agent import plan, step
from tests.support.model_server import ModelServer, say

FAULTS = ("step lost", "cell lost", "step repeated unasked", "file not restored", "run stuck")
USERS_CELL = "mine = 1"
MAX_DELAY = 0.05
WAIT = "time.sleep(0.04)"
CHANGES = {
    "overwrite": f"with open('data.csv', 'w') as file:\n    {WAIT}\n    file.write('new')",
    "append": f"print('more', file=open('log.txt', 'a'), flush=True)\n{WAIT}\nPath('made.txt').touch()",
    "rename": f"if os.path.exists('old'):\n    os.rename('old', 'new')\n{WAIT}\nos.chmod('log.txt', 0o600)",
    "shell": "echo shell > copied.txt && sleep 0.04 && mkdir -p out && cp data.csv out/",
    "delete": f"Path('gone.txt').unlink(missing_ok=True)\n{WAIT}\nos.makedirs('empty/inner', exist_ok=True)",
    "native": f"import pyarrow.csv\npyarrow.csv.write_csv(pyarrow.table({{'a': [1]}}), 'table.csv')\n{WAIT}",
}


class Fault(Exception):
    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


def require(condition, kind, detail):
    if not condition:
        raise Fault(kind, detail)


class Project:
    """A folder of the user's files. Each step notes its start in a pipe, where no undo can take it back."""

    def __init__(self, workspace, name):
        self.folder, self._starts = workspace / name, workspace.parent / f"{name}.pipe"
        os.mkfifo(self._starts)
        self._pipe, self._started = os.open(self._starts, os.O_RDWR | os.O_NONBLOCK), Counter()
        self.notebook = self.folder / "work.ipynb"
        (self.folder / "old").mkdir(parents=True)
        for file in (
            "data.csv",
            "log.txt",
            "gone.txt",
            "copied.txt",
            "table.csv",
            "old/a.txt",
            "old/.hidden",
        ):
            (self.folder / file).write_text(f"The user's {file}\n")
        (self.folder / "old/link").symlink_to("a.txt")
        # A large output makes each save long enough to be hit.
        output = nbformat.v4.new_output("stream", text="A line of output\n" * 20_000)
        cell = nbformat.v4.new_code_cell(USERS_CELL, outputs=[output])
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), self.notebook)
        self.steps = [self._step(name, change) for name, change in CHANGES.items()]
        self.original = self.files()

    def _step(self, name, change):
        if name == "shell":
            return step(name, command=f"echo {name} >> {self._starts} && {change}")
        start = f"print('{name}', file=open('{self._starts}', 'a'), flush=True)"
        return step(name, f"import os, time\nfrom pathlib import Path\n{start}\n{change}")

    def reply(self, request):
        return say("The files are changed.") if self.starts() else plan(*self.steps)

    def starts(self):
        with contextlib.suppress(BlockingIOError):
            self._started.update(os.read(self._pipe, 65_536).decode().split())
        return self._started.copy()

    def files(self):
        found = {}
        for path in self.folder.rglob("*"):
            name = path.relative_to(self.folder).as_posix()
            if not name.startswith(("work.ipynb", ".ipynb_checkpoints", ".hdsp-")):
                content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
                found[name] = (path.lstat().st_mode, content)
        return found

    def cells(self):
        try:
            return sources(self.notebook)
        except (OSError, ValueError) as error:
            raise Fault("cell lost", f"the notebook is unreadable: {error}") from None

    def cells_of(self, names):
        return [USERS_CELL, *(each["code"] for each in self.steps if each["id"] in names and each["code"])]


class CommandLine:
    name = "command line"

    @contextlib.contextmanager
    def running(self, project):
        """At a terminal, where a person answers every question with the first choice."""
        ours, theirs = os.openpty()
        os.write(ours, b"1\n" * 20)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        words = ("run", "Change the files", "--mode", "plan", "--notebook", project.notebook.name)
        try:
            with spawned(*words, cwd=project.folder, stdin=theirs, **quiet) as process:
                yield psutil.Process(process.pid), set()
        finally:
            os.close(ours)
            os.close(theirs)

    def reopen(self, run_id):
        """Returns whether that puts the finished cells in the notebook."""
        hdsp("runs")
        return False

    def go_on(self, run_id, choice):
        hdsp("resume", run_id, "--yes", *(["--choose", choice] if choice else []))

    def undo(self, run_id):
        return hdsp("undo", run_id).err


class JupyterServer:
    name = "server"

    def __init__(self, workspace):
        self._workspace, self.server = workspace, Server(workspace)

    @contextlib.contextmanager
    def running(self, project):
        """Also yields the steps that the client has seen finished."""
        server, seen = self.server, set()

        def person():
            notebook = project.notebook.relative_to(self._workspace).as_posix()
            with contextlib.suppress(httpx2.TransportError):
                run_id = server.post("runs", prompt="Change the files", mode="plan", notebook=notebook)[
                    "run_id"
                ]
                while (view := server.get(f"runs/{run_id}"))["state"] != "reviewing" or view["busy"]:
                    seen.update(each["id"] for each in view["steps"] if each["status"].endswith("verified"))
                    if not view["busy"]:
                        server.post(f"runs/{run_id}/commands", **view["offers"][0]["command"])
                    time.sleep(0.02)

        thread = threading.Thread(target=person, daemon=True)
        thread.start()
        yield server.process, seen
        thread.join()

    def reopen(self, run_id):
        self.server.__exit__()
        self.server = Server(self._workspace)
        self.server.get(f"runs/{run_id}")
        return True

    def go_on(self, run_id, choice):
        offers = self.server.get(f"runs/{run_id}")["offers"]
        self._send(run_id, **next(each["command"] for each in offers if each["command"]["choice"] == choice))

    def undo(self, run_id):
        self._send(run_id, action="stop")
        try:
            self._send(run_id, action="undo")
        except httpx2.HTTPStatusError as error:
            return error.response.text
        return ""

    def _send(self, run_id, **command):
        self.server.post(f"runs/{run_id}/commands", **command)
        wait_for(lambda: not self.server.get(f"runs/{run_id}")["busy"] or time.sleep(0.05))


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def run_until(host, project, lines, delay):
    """Kill the host `delay` seconds after its log has that many lines. With None, let the run end."""
    earlier = set(logs())
    with host.running(project) as (process, seen):
        [log] = wait_for(lambda: set(logs()) - earlier)
        wait_for(
            lambda: (
                (text := log.read_bytes()).count(b"\n") >= (lines or sys.maxsize) or b'"run_ended"' in text
            )
        )
        time.sleep(delay)
        if lines is None or is_gone(process):
            return log, seen, False
        children = process.children(recursive=True)
        process.kill()
    wait_for(lambda: all(map(is_gone, children)))  # kernels and commands must end by themselves
    return log, seen, True


def finish(host, run_id, chance):
    """Answer as a person would. Returns how often each step was asked for again."""
    asked = Counter()
    for _ in range(30):
        state = read_state(Reader(run_id))
        if state.end:
            require(state.end.status == "completed", "run stuck", state.end.summary)
            return asked
        offered = state.pause.choices if state.pause else []
        choices = [each for each in offered if each in ("continue", "retry", "rebuild", "allow")]
        choice = chance.choice(choices) if choices else None
        if choice == "rebuild":
            asked.update(each.id for each in state.done_steps if each.code)
        elif choice == "retry" and state.pause.reason == "interrupted":
            asked[state.pause.step_id] += 1
        host.go_on(run_id, choice)
    raise Fault("run stuck", state.pause)


def moment_of(state):
    if state.end or not state.actions:
        return "after the end" if state.end else "before the first step"
    return "in a step" if any(each.end is None for each in state.actions.values()) else "after a step"


def recover(host, project, run_id, seen, chance):
    started, at_the_kill = project.starts(), project.notebook.read_bytes()
    finished = {each.id for each in read_state(Reader(run_id)).done_steps}
    saves_on_opening = host.reopen(run_id)
    require(at_the_kill.endswith(b"\n}\n"), "cell lost", "the file was cut short")
    # A step starts only when the one before it has finished.
    require(seen | set(list(started)[:-1]) <= finished, "step lost", f"{started}, but logged {finished}")
    require(project.starts() == started, "step repeated unasked", "on opening the run")
    expected = project.cells_of(finished if saves_on_opening else [])
    require(project.cells()[: len(expected)] == expected, "cell lost", "on opening the run")

    if chance.random() < 0.5:
        asked = finish(host, run_id, chance)
        require(project.cells() == project.cells_of(CHANGES), "cell lost", project.cells())
        for name in CHANGES:
            times = project.starts()[name]
            require(times >= 1, "step lost", f"{name} never ran")
            require(times <= 1 + asked[name], "step repeated unasked", f"{name} ran {times} times")

    said, files = host.undo(run_id), project.files()
    changed = sorted(
        name for name in files | project.original if files.get(name) != project.original.get(name)
    )
    require(not changed, "file not restored", f"{json.dumps(changed)} {said}")
    require(project.cells() == [USERS_CELL], "cell lost", f"after the undo: {project.cells()}")


def main(arguments):
    faults, moments = Counter(), Counter()
    with scratch() as workspace, ModelServer() as model:
        os.environ.update(model.env())

        def new_project():
            project = Project(workspace, f"project{len(list(workspace.iterdir()))}")
            model.reset()
            model.script(*[project.reply] * 20)
            return project

        hosts = [CommandLine(), JupyterServer(workspace)]
        try:
            length = run_until(hosts[1], new_project(), None, 0)[0].read_bytes().count(b"\n")
            for number in [arguments.only] if arguments.only else range(1, arguments.kills + 1):
                host, chance, was_killed = (
                    hosts[number % 2],
                    random.Random(f"{arguments.seed} {number}"),
                    False,
                )
                while not was_killed:
                    project, moment = new_project(), (chance.randint(2, length), chance.uniform(0, MAX_DELAY))
                    log, seen, was_killed = run_until(host, project, *moment)
                moments[where := moment_of(read_state(Reader(log.stem)))] += 1
                try:
                    recover(host, project, log.stem, seen, chance)
                    print(f"{number}: {host.name}, {where}: ok", flush=True)
                except Fault as fault:
                    faults[fault.kind] += 1
                    print(f"{number}: {host.name}, {where}: {fault}", flush=True)
        finally:
            hosts[1].server.__exit__()
    print(f"{moments.total()} kills: " + ", ".join(f"{n} {where}" for where, n in moments.most_common()))
    for kind in FAULTS:
        print(f"{kind.capitalize()}: {faults[kind]} (target: 0) {'MISSED' if faults[kind] else 'met'}")
    return not faults.total()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, metavar="NUMBER", help="repeat this one kill")
    sys.exit(0 if main(parser.parse_args()) else 1)
