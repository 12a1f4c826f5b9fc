"""What a cell does to files, as a real kernel sees it."""

import os
import sqlite3

import pytest

from hdsp_agent.files.history import FilePermissions
from hdsp_agent.kernel.probe_client import ProbeClient
from tests.files.tracking import NOTHING, Steps, contents, kinds, write

SETUP = """
import os, shutil, subprocess, tempfile, threading
from pathlib import Path
RAW = Path('data') / 'raw.csv'
hidden = lambda: 'data/raw.csv'[::-1][::-1]
"""
NATIVE = """
import duckdb, polars as pl, pyarrow.parquet as pq
df, out = pl.DataFrame({'x': [1]}), {'folder': Path('data')}
def export(frame, name='raw'):
    frame.write_csv(out['folder'] / f'{name}.csv')
"""


@pytest.fixture
def steps(folder, wiped_kernel, tmp_path, jp_asyncio_loop):
    write(folder, {"data/raw.csv": "a\n1\n", "data/.hidden": "h", "data/.git/HEAD": "g", "notes.txt": "n"})
    (folder / "data" / "link").symlink_to("raw.csv")
    (folder / "data" / "empty").mkdir(mode=0o750)
    steps = Steps(folder, tmp_path / "store", wiped_kernel)
    jp_asyncio_loop.run_until_complete(steps.user_runs(SETUP))
    return steps


DESTRUCTIVE = [
    "open(hidden(), 'w').write('x')",
    "with open(hidden(), 'r+') as file:\n    file.write('x')",
    "os.close(os.open(hidden(), os.O_WRONLY | os.O_TRUNC))",
    "at = os.open('data', os.O_RDONLY)\nos.close(os.open('raw.csv', os.O_RDWR | os.O_TRUNC, dir_fd=at))\n"
    "os.close(at)",
    "at = os.open('data', os.O_RDONLY)\nos.unlink('raw.csv', dir_fd=at)\nos.close(at)",
    "os.truncate(hidden(), 1)",
    "Path('data/link').write_text('through the link')",
    "shutil.rmtree('data')",
    "os.rename('data', 'p2')",
    "os.rename('data', 'p2')\nPath('p2/raw.csv').write_text('x')\nos.symlink('p2', 'data')",
    "shutil.move('data', tempfile.mkdtemp(dir='..'))",
    "RAW.unlink()\nRAW.mkdir()\n(RAW / 'part').write_text('x')",
    "shutil.rmtree('data')\nPath('data').write_text('now a file')",
    "with tempfile.NamedTemporaryFile('w', dir='.', delete=False) as file:\n    pass\n"
    "os.replace(file.name, RAW)",
    "os.chdir('data')\nopen('raw.csv', 'w').close()",
    "name = hidden()\n!echo 1 > {name}",
    "%%bash\nrm -r data",
    "subprocess.run(['mv', hidden(), 'moved.csv'])",
    "os.system(f'cp notes.txt {hidden()}')",
    "%%writefile data/raw.csv\nx",
    "from concurrent.futures import ThreadPoolExecutor as Pool\nwith Pool() as pool:\n"
    "    pool.submit(RAW.unlink).result()",
    "import multiprocessing as mp\nwith mp.get_context('fork').Pool(1) as pool:\n"
    "    pool.apply(os.remove, [hidden()])",
]


@pytest.mark.parametrize("code", DESTRUCTIVE)
async def test_destroying_the_users_data_stops_first_and_once_allowed_is_undone(steps, folder, code):
    before = contents(folder)
    refused = await steps.cell(code, may=NOTHING, status="error")
    steps.undo(refused)
    assert (len(refused.refused), contents(folder)) == (1, before)

    await steps.user_runs(f"os.chdir({str(folder)!r})")
    allowed = {kind: [refused.refused[0].target] for kind in ("overwrite_data", "delete_data")}
    step = await steps.cell(code, may=FilePermissions(allowed))
    assert (step.untied, contents(folder) != before) == ([], True)
    steps.undo(step)
    assert contents(folder) == before


async def test_native_writers_are_asked_about_and_undone(steps, folder):
    await steps.user_runs(NATIVE)
    before = contents(folder)
    for code in [
        "df.write_parquet(RAW)",
        "name = hidden()\npq.write_table(df.to_arrow(), name)",
        "for name in ['new', 'raw']:\n    df.lazy().sink_csv(os.path.join('data', name + '.csv'))",
        "for path in Path('data').glob('*.csv'):\n    df.write_csv(path)",
        "export(df)",
        "%%time\nduckdb.sql(f\"COPY (SELECT 1) TO '{RAW}'\")",
        "duckdb.sql('SELECT 1').to_csv(str(RAW))",
    ]:
        refused = await steps.cell(code, may=NOTHING, status="error")
        assert ([each.target for each in refused.refused], contents(folder)) == (["data/raw.csv"], before), (
            code
        )
        step = await steps.cell(code)
        assert (kinds(step.files)["data/raw.csv"], step.untied) == ("modified", []), code
        steps.undo(step)
        assert contents(folder) == before, code

    code = (
        "for n in map(str, range(2)):\n    df.write_csv(f'part_{n}.csv')\n"
        "pq.write_to_dataset(df.to_arrow(), 'set/a')"
    )
    step = await steps.cell(code, may=NOTHING)
    assert (len(step.files), step.untied) == (3, [])
    steps.undo(step)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "code",
    [
        "open(RAW, 'a').write('x')",
        "RAW.touch()",
        "os.chmod(RAW, 0o600)\nos.chmod('data/empty', 0o500)",
        "os.makedirs('a/b/c')\nos.link(RAW, 'a/hard')\nos.symlink('nowhere', 'a/soft')\n"
        "os.rmdir('data/empty')",
        r"open(b'caf\xe9.txt', 'w').write('x')",
        "shutil.copytree('data', 'copy', symlinks=True)\nshutil.rmtree('copy/empty')\n"
        "open('copy/raw.csv', 'w').close()",
        "if not RAW.exists():\n    df.write_csv(RAW)\nPath('a').write_text('data/raw.csv')",
    ],
)
async def test_what_destroys_nothing_is_not_asked_about_and_is_undone(steps, folder, code):
    before = contents(folder)
    step = await steps.cell(code, may=NOTHING)
    assert step.files
    assert step.untied == []
    step.files = [type(each).model_validate_json(each.model_dump_json()) for each in step.files]
    steps.undo(step)
    assert contents(folder) == before


@pytest.mark.parametrize("handler", ["except Exception", "except"])
async def test_a_cell_cannot_catch_its_way_past_a_refusal(steps, folder, handler):
    code = f"try:\n    open(hidden(), 'w')\n{handler}:\n    pass\nopen('later', 'w').close()"
    step = await steps.cell(code, may=NOTHING, status="error")
    assert (len(step.refused), step.files) == (1, [])


async def test_a_certain_overwrite_is_asked_about_before_any_of_the_cell_runs(steps):
    await steps.cell(
        "print('slow work')\nname = 'raw'\nRAW.with_stem(name).write_text('x')", may=NOTHING, status="error"
    )
    assert [output["output_type"] for output in steps.execution.outputs] == ["error"]


async def test_reading_a_path_expression_runs_none_of_the_users_code(steps):
    lines = "calls = []", "class Loud:", "    path = property(lambda _: calls.append(1) or 'a.csv')"
    methods = (
        "    def __fspath__(self): calls.append(2)",
        "    def write_csv(self, *_): pass",
        "loud = Loud()",
    )
    await steps.user_runs("\n".join([*lines, *methods]))
    await steps.cell(
        "loud.write_csv(loud.path, loud)\nif not calls:\n    loud.write_csv(Path(loud), RAW.replace('b'))"
    )
    await steps.user_runs("assert calls == [1] and RAW.exists()")


async def test_caches_temporary_files_and_an_older_threads_files_are_not_the_steps(steps, folder):
    write(folder, {"helper.py": "x = 1"})
    await steps.user_runs(
        "go = threading.Event()\n"
        "mine = threading.Thread(target=lambda: go.wait() and Path('notes.txt').write_text('mine'))\n"
        "mine.start()"
    )
    code = (
        "import helper\nwith tempfile.TemporaryDirectory() as place:\n    Path(place, 'a').write_text('1')\n"
        "open(os.devnull, 'w').close()\ngo.set()\nmine.join()"
    )
    step = await steps.cell(code, may=NOTHING)
    assert (step.files, step.folders, kinds(step.untied)) == ([], [], {"notes.txt": "modified"})


async def test_one_hook_serves_every_step_and_sees_nothing_between_them(steps, folder):
    await steps.cell("x = 1")
    await steps.user_runs("import sys\nadded = []\nreal, sys.addaudithook = sys.addaudithook, added.append")
    await steps.cell("x = 2", may=NOTHING)
    await steps.user_runs("sys.addaudithook = real\nassert not added\nRAW.write_text('mine')")
    assert not steps.store.exists()


async def test_sqlite_is_restored_under_an_open_connection(steps, folder):
    with sqlite3.connect(folder / "a.db") as connection:
        connection.execute("CREATE TABLE t AS SELECT 1 AS x")
    connection.close()
    first = await steps.cell(
        "import sqlite3\ncon = sqlite3.connect('a.db')\ncon.execute('SELECT * FROM t').fetchall()"
    )
    second = await steps.cell("con.execute('INSERT INTO t VALUES (2)')\ncon.commit()")
    assert (first.files, kinds(second.files)) == ([], {"a.db": "modified"})
    steps.undo(second)
    await steps.user_runs(
        "con.execute('INSERT INTO t VALUES (3)')\ncon.commit()\n"
        "assert con.execute('SELECT x FROM t').fetchall() == [(1,), (3,)]\ncon.close()"
    )


async def test_a_database_with_an_open_log_is_named_and_left(steps, folder):
    create = "import duckdb\ncon = duckdb.connect('a.duckdb')\ncon.execute('CREATE TABLE t AS SELECT 1')"
    made = await steps.cell(create)
    changed = await steps.cell("con.execute('INSERT INTO t VALUES (2)')")
    assert (kinds(made.files), kinds(changed.files)) == ({"a.duckdb": "created"}, {"a.duckdb": "modified"})
    assert "database" in steps.restore(changed).not_restored["a.duckdb"]
    await steps.user_runs("con.close()")
    steps.undo(made, changed)
    assert not list(folder.glob("a.duckdb*"))


async def test_the_journal_is_enough_once_the_kernel_is_killed(steps, folder):
    before = contents(folder)
    code = "RAW.write_text('x')\nos.rename('data', 'p2')\n!echo 1 > made\nos.kill(os.getpid(), 9)"
    steps.undo(await steps.cell(code, status="kernel_lost"))
    assert contents(folder) == before


async def test_the_working_directory_and_random_seeds_are_restored(steps, folder):
    await steps.user_runs(
        "import random, numpy as np\nseeds = lambda: (random.getstate(), np.random.get_state()[1:3])"
    )
    await steps.user_runs("random.seed(1)\nnp.random.seed(1)\nold = repr(seeds())")
    await steps.cell("%cd data\nrandom.seed(2)\nnp.random.rand()")
    await steps.user_runs("random.random()")
    outcome = await ProbeClient(steps.kernel).restore(["1"])
    assert outcome.restored == ["NumPy's random state", "the random state", "the working directory"]
    await steps.user_runs(f"assert repr(seeds()) == old and os.getcwd() == {os.fspath(folder)!r}")


GROUPS = "import pandas as pd\ndf = pd.DataFrame({'g': ['a', 'b'], 'x': [1, 2]})"


async def test_a_loop_of_python_writers_claims_no_other_file_of_its_kind(steps, folder):
    await steps.user_runs(GROUPS)
    write(folder, {"read.csv": "1"})
    code = """for g, part in df.groupby('g'):
    part.to_csv(f'{g}.csv')
print('written', flush=True)
while not os.path.exists('theirs.csv'): __import__('time').sleep(0.02)"""
    theirs = {"read.csv": "12", "theirs.csv": "1"}
    step = await steps.cell(
        code, on_outputs=lambda _: (folder / "theirs.csv").exists() or write(folder, theirs)
    )
    assert kinds(step.files) == {"a.csv": "created", "b.csv": "created"}


async def test_a_loop_of_native_writers_is_undone(steps, folder):
    await steps.user_runs(GROUPS)
    write(folder, {"out/a.parquet": "old"})
    before = contents(folder)
    steps.undo(await steps.cell("for g, part in df.groupby('g'):\n    part.to_parquet(f'out/{g}.parquet')"))
    assert contents(folder) == before


async def test_packing_a_file_in_place_is_undone(steps, folder):
    before = contents(folder)
    steps.undo(await steps.cell("!gzip notes.txt"))
    assert contents(folder) == before


async def test_a_reader_of_chunks_is_named_as_not_restored(steps):
    await steps.user_runs("import pandas as pd\nchunks = pd.read_csv(RAW, chunksize=1)")
    await steps.cell("n = sum(map(len, chunks))")
    assert "chunks" in (await ProbeClient(steps.kernel).restore(["1"])).not_restored
