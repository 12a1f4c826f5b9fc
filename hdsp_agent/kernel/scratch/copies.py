"""The copies of one run: one for the looks of the current phase, and others on request."""

from collections.abc import Callable

from hdsp_agent.kernel.executors.base import Executor
from hdsp_agent.kernel.scratch.client import ScratchExecutor, confinement_obstacle
from hdsp_agent.protocol.base import AgentError


class KernelCopies:
    def __init__(
        self, kernel: Executor, new: Callable[[], ScratchExecutor], earlier: "KernelCopies | None" = None
    ) -> None:
        """It takes over the copy of `earlier`, which may have reached the kernel in another way."""
        self.new, self.current = new, new()
        self.obstacle: str | None = None
        """Why no copy can be confined, or "" if one can. None until it has been found out."""
        self._kernel = kernel
        self._phase: str = earlier._phase if earlier else ""
        self._have_looked: set[str] = earlier._have_looked if earlier else set()
        if earlier:
            self.current.session = earlier.current.session

    async def can_confine(self) -> bool:
        if self.obstacle is None:
            try:
                self.obstacle = await confinement_obstacle(self._kernel)
            except AgentError as error:
                if error.code != "probe_failed":
                    raise
                self.obstacle = error.message.rstrip(".")
        return not self.obstacle

    async def enter(self, phase: str) -> None:
        """A phase does not see the names of another."""
        await self.can_confine()
        if phase != self._phase:
            self._phase = phase
            await self.close()

    def count_look(self) -> bool:
        """Returns whether this phase has looked before."""
        has_looked = self._phase in self._have_looked
        self._have_looked.add(self._phase)
        return has_looked

    async def close(self) -> None:
        await self.current.close()
