"""Times the probe beside large data, in a real kernel. Needs pandas and about 4 GB of memory.

    python benchmarks/snapshot.py

A step's cost is the time of `before_step`, the cell and `after_step`, less that of the same cell alone.
Each figure is a median. The exit status is 1 if a target is missed.
"""

import asyncio
import statistics
import sys
import tempfile
import time

from hdsp_agent.kernel.executors.owned import own_kernel
from hdsp_agent.kernel.probe_client import ProbeClient

DATA = """
import numpy as np, pandas as pd, time
random = np.random.default_rng(0)
big = pd.DataFrame({f'c{n}': random.random(12_500_000) for n in range(10)})
long = big.iloc[:10_000_000, :6].copy()
long['text'] = pd.Series(['north', 'south', None, 'west']).take(np.arange(10_000_000) % 4).array
long['objects'] = long['text'].astype(object)
wide = pd.DataFrame(random.random((1000, 5000))).add_prefix('column_')
small = pd.DataFrame({'a': range(1000)})
"""


async def seconds(awaitable):
    start = time.perf_counter()
    await awaitable
    return time.perf_counter() - start


async def median(call, times=5):
    return statistics.median([await seconds(call()) for _ in range(times)])


class RunContext:
    def __init__(self, executor):
        self.executor = executor
        self.probe = ProbeClient(executor)

    async def cell(self, code):
        execution = await self.executor.run(code, lambda outputs: None)
        if execution.status != "ok":
            sys.exit(f"{execution.error_name}: {execution.error_value}")

    async def step(self, code):
        await self.probe.before_step("step", code)
        await self.cell(code)
        await self.probe.after_step("step", [])

    async def cost(self, code, times=7):
        pairs = [(await seconds(self.step(code)), await seconds(self.cell(code))) for _ in range(times)]
        return statistics.median(probed - plain for probed, plain in pairs)


async def measure(context):
    """Yields each figure's name, value, unit and target."""
    probe = context.probe
    await context.cell(DATA)
    beside = await context.cost("time.sleep(1); small['b'] = small['a'] * random.random()")
    yield "Added to a one-second step beside a 1 GB frame", beside * 100, "%", 5
    yield "Added to a step that reads the 1 GB frame", await context.cost("big.head();", 3), "s", None
    yield "Added to a step that writes one of its columns", await context.cost("big['c0'] += 1", 3), "s", None
    yield "Overview, 10 million rows", await median(lambda: probe.overview("long", share_values=True)), "s", 1
    yield "Inspect, 10 million rows", await median(lambda: probe.inspect("long", share_values=True)), "s", 1
    yield "Overview, 5,000 columns", await median(lambda: probe.overview("wide", share_values=True)), "s", 1
    yield "Its length", len(await probe.overview("wide", share_values=True)), "characters", 1500
    steps = [await seconds(context.step(f"v{n} = [{n}]; small['b'] = {n}")) for n in range(500)]
    yield "A whole small step, first 50 of 500", statistics.median(steps[:50]) * 1000, "ms", None
    yield "A whole small step, last 50 of 500", statistics.median(steps[-50:]) * 1000, "ms", None


async def main():
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        async with own_kernel(folder) as executor:
            async for name, value, unit, target in measure(RunContext(executor)):
                missed |= target is not None and value > target
                print(f"{name}: {value:.4g} {unit}" + (f" (target: at most {target})" if target else ""))
    return int(missed)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
