"""What a look can do, and how it ends."""

import asyncio
import os
from types import SimpleNamespace

import nbformat
import pytest

from hdsp_agent.kernel.describe import describe_outputs, has_figure, output_text
from hdsp_agent.kernel.executors.owned import own_kernel
from hdsp_agent.kernel.probe_client import ProbeClient
from hdsp_agent.kernel.scratch.client import ScratchExecutor, confinement_obstacle
from tests.kernel.support import Nested, eventually, ignore


async def text_of(copy, code):
    execution = await copy.run(code)
    assert execution.status == "ok", describe_outputs(execution.outputs, share_values=True)
    return output_text(execution.outputs)


@pytest.mark.parametrize("nested", [False, True])
async def test_outputs_are_those_of_a_cell(scratch, notebook, folder, nested):
    await notebook.type("import logging\nrate = 2\ndef double(x): return rate * x")
    copy = ScratchExecutor(Nested(notebook.executor, notebook.user), [str(folder)]) if nested else scratch
    count = await notebook.value("get_ipython().execution_count")
    execution = await copy.run("print('a')\ndisplay('b')\ndouble(21)")
    assert output_text(execution.outputs) == "a\n'b'\n42"
    for output in execution.outputs:
        nbformat.validate(nbformat.from_dict(output), "output", version=4)
    assert await text_of(copy, "rate;") == ""
    assert await text_of(copy, "!echo from a shell") == "from a shell"
    assert await text_of(copy, "import asyncio\nawait asyncio.sleep(0, 'awaited')") == "'awaited'"
    failed = await copy.run("print('before')\nratio = rate / 0")
    assert "line 2\n    ratio = rate / 0\nZeroDivisionError" in describe_outputs(
        failed.outputs, share_values=True
    )
    assert not copy.last.refused
    assert await notebook.value("get_ipython().execution_count") == count
    await copy.close()


async def test_names_last_and_follow_a_changed_kernel(scratch, notebook):
    await notebook.type("rate = 2")
    await text_of(
        scratch,
        "import math as m\nkept = [1]\ndef f(x=3): return rate * x\nrate = 5\ngone = (x for x in kept)",
    )
    assert await text_of(scratch, "f(), kept") == "(15, [1])"
    await notebook.type("rate = 10")
    assert await text_of(scratch, "f(), kept, m.floor(1.5)") == "(30, [1], 1)"
    assert sorted(scratch.last.lost_names) == ["gone", "rate"]
    assert await notebook.value("'kept' in globals()") == "False"


@pytest.mark.parametrize(
    "code",
    [
        "open('new.csv', 'w')",
        "import sqlite3; sqlite3.connect('new.db')",
        "import socket; socket.socket()",
        "!touch new.csv",
        "import glob; glob.glob('../*')",
        "try: open('new.csv', 'w')\nexcept OSError: pass",
    ],
)
async def test_a_refusal_is_told_from_a_fault(scratch, code):
    await scratch.run(code)
    assert scratch.last.refused
    await text_of(scratch, "import tempfile\nwith tempfile.NamedTemporaryFile() as file: file.write(b'1')")
    assert not scratch.last.refused


LIBRARIES = """
import duckdb, joblib, matplotlib.pyplot as plt, numpy as np, pandas as pd, polars as pl, pyarrow as pa
import sqlite3, statsmodels.formula.api as smf
from polars import col
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import cross_val_score
rows = np.arange(300_000)
frame = pd.DataFrame({'x': rows % 100 / 1, 'y': rows % 7 / 1, 'g': (rows % 3).astype(str)})
few = frame[['x', 'y']].head(2000)
table, polar = pa.table(frame), pl.from_pandas(frame).with_columns(c=pl.col('g').cast(pl.Categorical))
frame.to_parquet('frame.parquet')
lazy, scan, total = polar.lazy().filter(col('x') > 5), pl.scan_parquet('frame.parquet'), col('y').sum()
held, numeric = {'frames': [polar.head(5)]}, pl.selectors.numeric()
def by_group(data): return data.group_by('c').agg(total).sort('y').rows()
duck, lite = duckdb.connect('duck.db'), sqlite3.connect('lite.db')
duck.execute('create table t as select * from frame')
lite.execute('pragma journal_mode=wal')
few.to_sql('t', lite)
"""
USES = [
    "frame.groupby('g').y.sum().tolist()",
    "len(pd.read_parquet('frame.parquet'))",
    "float((np.ones((600, 600)) @ np.ones((600, 600))).sum())",
    "table.group_by('g').aggregate([('y', 'sum')]).sort_by('g').to_pylist()",
    "by_group(polar), by_group(lazy.collect()), scan.select(total).collect().item()",
    "held['frames'][0].select(numeric).sum().rows()",
    "polar['x'].sort().tail(1).to_list(), polar.to_pandas().shape",
    "duck.sql('select g, sum(y) from t group by g order by g').fetchall()",
    "duckdb.sql(\"select count(*) from 'frame.parquet' join few using (x)\").fetchall()",
    "duck.sql(\"select count(*) from 'frame.parquet'\").fetchall()",
    "lite.execute('select sum(x) from t').fetchall()",
    "KMeans(2, n_init=1, random_state=0).fit(few).labels_.shape",
    "HistGradientBoostingRegressor(max_iter=2).fit(few[['x']], few.y).n_iter_",
    "len(cross_val_score(RandomForestRegressor(2, n_jobs=2), few[['x']], few.y, cv=2, n_jobs=2))",
    "smf.ols('y ~ x', few).fit().params.round(6).tolist()",
]


async def test_the_libraries_work_after_the_kernel_has_used_them(scratch, folder):
    async with own_kernel(folder) as kernel:
        assert (await kernel.run(LIBRARIES + "few.plot()", ignore)).error_value == ""
        expected = [output_text((await kernel.run(use, ignore)).outputs[-1:]) for use in USES]
        copy = ScratchExecutor(kernel, [str(folder)])
        for use, value in zip(USES, expected, strict=True):
            assert await text_of(copy, use) == value, use
        assert has_figure((await copy.run("few.plot();")).outputs)
        assert (await copy.run("polar.select('nothing')")).error_name == "ColumnNotFoundError"
        assert (await copy.run("duck.execute('delete from t')")).status == "error"
        assert copy.last.refused
        await copy.close()
        assert [output_text((await kernel.run(use, ignore)).outputs[-1:]) for use in USES] == expected


async def test_libraries_can_be_first_imported_in_the_copy(scratch, folder):
    async with own_kernel(folder) as kernel:
        copy = ScratchExecutor(kernel, [str(folder)])
        code = "import duckdb, pandas as pd, polars as pl\nduckdb.sql('select 1 a').pl().to_pandas().plot();"
        execution = await copy.run(code)
        assert (execution.error_value, has_figure(execution.outputs), copy.last.refused) == ("", True, False)
        await copy.close()


async def test_the_time_limit_keeps_output_and_names(scratch):
    await text_of(scratch, "kept = 1")
    scratch.seconds = 0.5
    execution = await scratch.run("print('so far')\nwhile True: pass")
    assert (execution.status, execution.error_name) == ("error", "TimeoutError")
    assert output_text(execution.outputs).startswith("so far\nTimeoutError: ")
    assert scratch.last.ended or await text_of(scratch, "kept") == "1"


@pytest.mark.parametrize(
    ("code", "seconds", "error"),
    [
        (
            "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass",
            0.3,
            "TimeoutError",
        ),
        ("import ctypes; ctypes.string_at(0)", 60, "CopyCrashed"),
        ("import os; os._exit(0)", 60, "CopyCrashed"),
        ("import time; data = b'x' * 300_000_000; time.sleep(60)", 60, "MemoryError"),
        ("bytearray(10**12)", 60, "MemoryError"),
        ("input()", 60, "EOFError"),
    ],
)
async def test_a_hang_or_a_crash_leaves_the_kernel_whole(scratch, notebook, folder, code, seconds, error):
    await notebook.type("value = 1")
    copy = ScratchExecutor(notebook.executor, [str(folder)], memory=280 * 10**6)
    copy.seconds = seconds
    assert (await copy.run(code)).error_name == error
    copy.seconds = 60
    assert await text_of(copy, "value") == await notebook.value("value") == "1"
    await copy.close()


async def test_endless_output_is_cut(scratch):
    text = await text_of(scratch, "for n in range(100): print('x' * 200_000)\nprint('end')")
    assert len(text) < 200_000 and "left out" in text and text.endswith("end")


async def test_stop_ends_the_copy_and_frees_the_kernel(scratch, notebook):
    pid, private = (await text_of(scratch, "import os; print(os.getpid(), os.environ['TMPDIR'])")).split()
    look = asyncio.create_task(scratch.run(f"open({private + '/started'!r}, 'w')\nwhile True: pass"))
    await eventually(lambda: os.path.exists(private + "/started"))
    look.cancel()
    await asyncio.gather(look, return_exceptions=True)
    await eventually(lambda: not os.path.exists(f"/proc/{pid}") and not os.path.exists(private))
    assert await notebook.value("1 + 1") == "2"


async def test_the_probe_works_in_the_copy(scratch, notebook):
    await notebook.type("import pandas as pd\ndf = pd.DataFrame({'a': [1, None, 3]})")
    probe = ProbeClient(scratch)
    await probe.before_step("1", "df = df.dropna()")
    await scratch.run("df = df.dropna()")
    evidence = await probe.after_step("1", ["len(df) == 2", "len(df) == 3"])
    assert [check.passed for check in evidence.checks] == [True, False]
    assert [(change.rows_before, change.rows_after) for change in evidence.data_changes] == [(3, 2)]
    assert await notebook.value("len(df)") == "3"


async def test_it_says_why_it_cannot_confine(scratch, notebook):
    assert await confinement_obstacle(notebook.executor) == ""
    await notebook.type("import sys; sys.platform = 'win32'")
    try:
        assert "runs on Windows" in await confinement_obstacle(notebook.executor)
    finally:
        await notebook.type("sys.platform = 'linux'")
    assert "only Python" in await confinement_obstacle(SimpleNamespace(language="r"))
