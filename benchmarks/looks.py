"""Times `explore` beside a 1 GB frame, in a real kernel. Needs Linux, pandas and about 3 GB of memory.

    python -m benchmarks.looks

Each figure is a median. The exit status is 1 if a target is missed.
"""

import asyncio
import statistics
import sys
import time

import psutil

from benchmarks.common import scratch, verdict
from hdsp_agent.kernel.describe import output_text
from hdsp_agent.kernel.executors.owned import own_kernel
from hdsp_agent.kernel.scratch.client import ScratchExecutor, confinement_obstacle

DATA = """
import numpy as np, os, pandas as pd
random = np.random.default_rng(0)
big = pd.DataFrame({f'c{n}': random.random(12_500_000) for n in range(10)})
"""
LOOK = "big['c0'].mean()"


async def run(executor, code):
    """Seconds, and the output."""
    start = time.perf_counter()
    execution = await executor.run(code, lambda outputs: None)
    if execution.status != "ok":
        sys.exit(f"{execution.error_name}: {execution.error_value}")
    return time.perf_counter() - start, output_text(execution.outputs)


async def medians(*calls, times):
    """The calls take turns, so that a busy machine slows them alike."""
    rounds = [[await call() for call in calls] for _ in range(times)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


async def measure(kernel, copy):
    async def in_kernel():
        return (await run(kernel, LOOK))[0]

    async def look(code=LOOK):
        return (await run(copy, code))[0]

    async def first_look():
        await copy.close()
        return await look()

    async def round_trip():
        start = time.perf_counter()
        await kernel.evaluate("''")
        return time.perf_counter() - start

    await run(kernel, DATA)
    print(f"The first look in this kernel, which sends it the code: {await look():.3f} s")
    plain, first = await medians(in_kernel, first_look, times=7)
    _, printed = await run(copy, "print(os.getpid(), big.memory_usage().sum(), os.getppid())")
    copied, frame, pid = map(int, printed.split())
    share = psutil.Process(copied).memory_full_info().uss / frame
    held = psutil.Process(pid).memory_info().rss >> 20
    print(f"The code in the kernel: {plain:.3f} s. The kernel holds {held:,} MiB.")
    bare, later = await medians(round_trip, lambda: look("1"), times=51)
    print(f"A bare round trip: {bare * 1000:.1f} ms. A later look at `1`: {later * 1000:.1f} ms.")
    return [
        verdict("Added by a first look", first - plain, 0.3, "s"),
        verdict("The copy's own memory", share * 100, 10, "% of the frame"),
        verdict("A later look", later / bare, 2, "bare round trips"),
    ]


async def main():
    with scratch() as workspace:
        async with own_kernel(workspace) as kernel:
            if obstacle := await confinement_obstacle(kernel):
                sys.exit(f"No copy can be confined here: {obstacle}.")
            copy = ScratchExecutor(kernel, [str(workspace)])
            met = await measure(kernel, copy)
            await copy.close()
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
