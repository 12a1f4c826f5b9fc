"""The harness's time for a trivial step, with its log, snapshot and check: python -m benchmarks.steps

The baseline is jupyter_client running the same cell. A step's time is from its start to the next one's.
The sides take turns, and each figure is the median of the rounds, so that a busy moment spoils none.
"""

import asyncio
import statistics
import sys
import time
from itertools import pairwise

from jupyter_client.manager import start_new_async_kernel

from benchmarks.common import run_as_plan, scratch, verdict

ROUNDS = 5


def assigning(n):
    return f"x = {n}", f"x == {n}"


def using_a_variable(n):
    """Such a step also pays for the check that `x` has not changed."""
    return (f"y = x + {n}", f"y == {n + 1}") if n else ("x = 1", "x == 1")


async def bare_round_trip(workspace):
    manager, client = await start_new_async_kernel(cwd=str(workspace))
    times = []
    for number in range(300):
        started = time.perf_counter()
        await client.execute_interactive(f"x = {number}")
        times.append(time.perf_counter() - started)
    client.stop_channels()
    await manager.shutdown_kernel(now=True)
    return statistics.median(times)


async def step_time(workspace, count, write_step=assigning):
    steps = [
        {"id": f"s{n}", "description": "Assign", "code": code, "checks": [{"kind": "assert", "expr": check}]}
        for n, (code, check) in enumerate(map(write_step, range(count)))
    ]
    (workspace / "run.ipynb").unlink(missing_ok=True)
    async with run_as_plan(workspace, steps) as hosted:
        assert hosted.state.end.status == "completed", hosted.state.end.summary
        starts = [action.start.at for action in hosted.state.actions.values()]
    return statistics.median(later - earlier for earlier, later in pairwise(starts))


async def one_round(workspace):
    return (
        await bare_round_trip(workspace),
        await step_time(workspace, 10),
        await step_time(workspace, 10, using_a_variable),
        await step_time(workspace, 500),
    )


async def main():
    with scratch() as workspace:
        rounds = [await one_round(workspace) for _ in range(ROUNDS)]
    bare, short, using, long = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
    print(
        f"Medians: bare {bare:.1f} ms; a step of 10 {short:.1f} ms; "
        f"one that uses a variable {using:.1f} ms; a step of 500 {long:.1f} ms"
    )
    return all(
        [
            verdict("A step against a round trip", short / bare, 4),
            verdict("A step that uses a variable against a round trip", using / bare, 4),
            verdict("500 steps against 10", long / short, 1.25),
        ]
    )


if __name__ == "__main__":
    sys.exit(not asyncio.run(main()))
