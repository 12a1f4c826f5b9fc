"""Random changes by Python, native writers and the shell, beside a second writer, are undone exactly."""

import os
import random
import shutil
from pathlib import Path

import pytest

from tests.files.tracking import Steps, contents, write

SEEDS = range(int(os.environ.get("UNDO_SEEDS", 12)))
NAMES = ["a", "b.csv", ".hidden", "two words", "é.txt", "d"]
SETUP = """
import os, shutil, subprocess, time, duckdb, polars as pl, pyarrow as pa, pyarrow.parquet as pq
from pathlib import Path
frame = lambda n: pl.DataFrame({'x': range(n)})
"""
# By operation: the ways in which a cell does it, and the way in which a shell does. `p` and `q` are paths.
IN_PYTHON = {
    "write": [
        "Path(p).write_text('{n}')",
        "frame({n}).write_parquet(p)",
        "pq.write_table(frame({n}).to_arrow(), os.path.join('.', p))",
        "duckdb.sql(f\"COPY (SELECT {n}) TO '{{p}}' (FORMAT csv)\")",
    ],
    "append": ["with open(p, 'a') as file:\n    file.write('{n}')"],
    "remove": ["shutil.rmtree(p) if os.path.isdir(p) and not os.path.islink(p) else os.remove(p)"],
    "mkdir": ["os.mkdir(p)"],
    "move": ["os.replace(p, q)"],
    "link": ["os.symlink('{n}', p)"],
    "chmod": ["os.chmod(p, 0o{mode})"],
}
IN_SHELL = {
    "write": "echo {n} > '{p}'",
    "append": "echo {n} >> '{p}'",
    "remove": "rm -r '{p}'",
    "mkdir": "mkdir '{p}'",
    "move": "mv -T '{p}' '{q}'",
    "link": "ln -sT {n} '{p}'",
    "chmod": "chmod {mode} '{p}'",
}
UNFORESEEN = "echo txt.neeserofnu | rev | xargs truncate -s +1"


class Planner:
    """Picks operations that will work, by doing them to a copy of the folder."""

    def __init__(self, chance, copy):
        self.chance, self.copy = chance, copy

    def pick(self):
        found = sorted(Path(name) for name in contents(self.copy))
        real = [path for path in found if not (self.copy / path).is_symlink()]
        files = [path for path in real if (self.copy / path).is_file()]
        folders = [Path(), *(path for path in real if path not in files)]
        free = [path for at in folders for name in NAMES if (path := at / name) not in found]
        choices = {"write": files + free[:3], "append": files, "remove": found, "move": found}
        choices |= {"mkdir": free, "link": free, "chmod": real}
        name = self.chance.choice([name for name in choices if choices[name]])
        p = self.chance.choice(choices[name])
        targets = [path for path in free + files * (p in files) if not path.is_relative_to(p)]
        q = self.chance.choice(targets or [Path("spare")])
        here = self.copy / p
        {
            "write": here.touch,
            "remove": lambda: shutil.rmtree(here) if p in folders else here.unlink(),
            "mkdir": here.mkdir,
            "move": lambda: here.replace(self.copy / q),
            "link": lambda: here.symlink_to("nowhere"),
        }.get(name, lambda: None)()
        mode = self.chance.choice([700, 750, 755])
        return name, {"p": str(p), "q": str(q), "n": self.chance.randrange(1, 999), "mode": mode}

    def shell(self):
        name, values = self.pick()
        return IN_SHELL[name].format(**values)

    def python(self):
        if self.chance.random() < 0.3:
            return f"subprocess.run({self.shell()!r}, shell=True, check=True)"
        name, values = self.pick()
        code = self.chance.choice(IN_PYTHON[name]).format(**values)
        return f"p, q = {values['p']!r}, {values['q']!r}\n{code}"


@pytest.mark.parametrize("seed", SEEDS)
async def test_undo_restores_the_steps_changes_and_leaves_anothers(folder, wiped_kernel, tmp_path, seed):
    chance, steps = random.Random(seed), Steps(folder, tmp_path / "store", wiped_kernel)
    write(folder, {"a": "1", "d/b.csv": "22", "d/.hidden": "333", "d/d/a": "4444"})
    planner = Planner(chance, shutil.copytree(folder, tmp_path / "copy"))
    write(folder, {"read.csv": "0", "unforeseen.txt": ""})
    await steps.user_runs(SETUP)
    done, history = [], []

    for number in range(chance.randint(1, 4)):
        history.append(contents(folder))
        theirs = {"read.csv": "1" * (number + 2), f"other{number}.txt": "theirs"}
        go, is_command = tmp_path / f"go{number}", chance.random() < 0.3
        lines = [planner.shell() if is_command else planner.python() for _ in range(chance.randint(1, 6))]
        if is_unforeseen := chance.random() < 0.3:
            lines.append(UNFORESEEN if is_command else f"os.system({UNFORESEEN!r})")

        def second_writer(*_, theirs=theirs, go=go):
            if not go.exists():
                write(folder, theirs)
                go.touch()

        if is_command:
            step = steps.command("\n".join(["cat read.csv", *lines]), meanwhile=second_writer)
        else:
            wait = (
                f"print(open('read.csv').read(), flush=True)\nwhile not os.path.exists({str(go)!r}):\n"
                f"    time.sleep(0.01)"
            )
            lines.insert(chance.randint(0, len(lines)), wait)
            step = await steps.cell("\n".join(lines), on_outputs=second_writer)
        assert {change.path for change in step.untied} == {*theirs, *["unforeseen.txt"] * is_unforeseen}, (
            lines
        )
        done.append(step)

    others = {
        name: found for name, found in contents(folder).items() if name.startswith(("read", "other", "unf"))
    }
    while done:
        first = chance.randrange(len(done))
        steps.undo(*done[first:])
        assert contents(folder) == history[first] | others
        del done[first:]
