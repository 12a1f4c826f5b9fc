"""Nothing that one test does to the shared kernel reaches the next."""

import pytest

from hdsp_agent.kernel.describe import output_text
from hdsp_agent.kernel.probe_client import ProbeClient
from tests.kernel.support import ignore

PID = "str(__import__('os').getpid())"
TRACES = """
import builtins, os, sys
print(
    'kept' in globals(), hasattr(builtins, 'kept'), 'KEPT' in os.environ, 'kept' in sys.path,
    'mine' in sys.modules, len(In), os.path.basename(os.getcwd()),
)
"""


async def test_a_wipe_leaves_no_trace_and_keeps_the_process(shared_kernel, tmp_path):
    (tmp_path / "next").mkdir()
    (tmp_path / "mine.py").touch()
    async with shared_kernel.use(tmp_path) as kernel:
        code = "import builtins, mine, os, sys\nkept = builtins.kept = os.environ['KEPT'] = '1'"
        assert (await kernel.run(f"{code}\nsys.path.append('kept')", ignore)).status == "ok"
        before = await kernel.evaluate(PID), await ProbeClient(kernel).identity()

    async with shared_kernel.use(tmp_path / "next") as kernel:
        traces = await kernel.run(TRACES, ignore)
        assert output_text(traces.outputs).strip() == "False False False False False 2 next"
        assert traces.execution_count == 1
        assert await kernel.evaluate(PID) == before[0]
        assert await ProbeClient(kernel).identity() != before[1]


@pytest.mark.parametrize(
    "code", ["import os; os._exit(1)", "import threading as t; t.Thread(target=t.Event().wait).start()"]
)
async def test_a_kernel_that_cannot_be_wiped_is_replaced(shared_kernel, tmp_path, code):
    async with shared_kernel.use(tmp_path) as kernel:
        before = await kernel.evaluate(PID)
        await kernel.run(code, ignore)
    async with shared_kernel.use(tmp_path) as kernel:
        assert await kernel.evaluate(PID) != before
