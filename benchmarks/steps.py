"""The harness's time for a trivial step, with its log, snapshot and check: python -m benchmarks.steps

The baseline is jupyter_client running the same cell. A step's time is from its start to the next one's.
"""

import asyncio
import statistics
import sys
import time
from itertools import pairwise

from jupyter_client.manager import start_new_async_kernel

from benchmarks.common import run_as_plan, scratch, verdict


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


async def step_time(workspace, count):
    steps = [
        {
            "id": f"s{n}",
            "description": "Assign",
            "code": f"x = {n}",
            "checks": [{"kind": "assert", "expr": f"x == {n}"}],
        }
        for n in range(count)
    ]
    (workspace / "run.ipynb").unlink(missing_ok=True)
    async with run_as_plan(workspace, steps) as hosted:
        assert hosted.record.end.status == "completed", hosted.record.end.summary
        starts = [action.start.at for action in hosted.record.actions.values()]
    return statistics.median(later - earlier for earlier, later in pairwise(starts))


async def main():
    with scratch() as workspace:
        bare = await bare_round_trip(workspace)
        short, long = await step_time(workspace, 10), await step_time(workspace, 500)
    print(
        f"Medians: bare {bare * 1000:.1f} ms; a step of 10 {short * 1000:.1f} ms; of 500 {long * 1000:.1f} ms"
    )
    return all(
        [
            verdict("A step against a round trip", short / bare, 4),
            verdict("500 steps against 10", long / short, 1.25),
        ]
    )


if __name__ == "__main__":
    sys.exit(not asyncio.run(main()))
