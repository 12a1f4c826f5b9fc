"""The executor of a run that is stopped or undone after its kernel has gone."""

from hdsp_agent.kernel.executors.base import KernelLost, OutputListener
from hdsp_agent.protocol.evidence import Execution


class NoKernel:
    language = "python"

    async def run(self, code: str, on_outputs: OutputListener) -> Execution:
        return Execution(status="kernel_lost")

    async def evaluate(self, expression: str, *, before_cell: bool = False) -> str:
        raise KernelLost
