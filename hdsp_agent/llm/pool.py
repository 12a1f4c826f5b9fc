"""The models of one run: one for each role, built when first needed, and made to ride out faults."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from hdsp_agent.llm.model import Listener, Model, ModelError, Progress, Reply, Request, Role
from hdsp_agent.llm.recording import Recorder, Replay
from hdsp_agent.llm.retry import HEADLESS, INTERACTIVE, Breaker, Patience, breaker_for, complete_with_retries
from hdsp_agent.llm.targets import Target, resolve, spec_for
from hdsp_agent.protocol.model_settings import ModelSettings

Link = tuple[Model, Breaker]


class ModelPool:
    def __init__(self, settings: ModelSettings, *, headless: bool) -> None:
        self._settings = settings
        self._patience = HEADLESS if headless else INTERACTIVE
        self._lock = asyncio.Lock()
        self._built: dict[Target, Model] = {}
        self._roles: dict[Role, Model] = {}

    def name(self, role: Role) -> str:
        """Cheap. Raises `ModelError` if the settings cannot work."""
        return self._targets(role)[0].name

    async def get(self, role: Role) -> Model:
        if role not in self._roles:
            target, spare = self._targets(role)
            file = self._settings.record
            recorder = await asyncio.to_thread(Recorder, file, self._settings) if file else None
            fallback = partial(self._link, spare) if spare and spare != target else None
            self._roles.setdefault(
                role, _Resilient(await self._link(target), fallback, self._patience, recorder)
            )
        return self._roles[role]

    async def close(self) -> None:
        models = list(self._built.values())
        self._built.clear()
        self._roles.clear()
        await asyncio.gather(*(model.close() for model in models))

    def _targets(self, role: Role) -> tuple[Target, Target | None]:
        """The fallback is resolved now, so that a mistake in it shows before the day that it is needed."""
        settings = self._settings
        target = resolve(spec_for(role, settings), role, settings)
        if not settings.fallback_model or target.provider == "replay":
            return target, None
        return target, resolve(settings.fallback_model, role, settings)

    async def _link(self, target: Target) -> Link:
        async with self._lock:
            if target not in self._built:
                self._built[target] = await asyncio.to_thread(_build, target, self._settings)
        return self._built[target], breaker_for(target)


def _build(target: Target, settings: ModelSettings) -> Model:
    """Blocks. A model holds no connection or process until it is asked, so an abandoned one leaks nothing."""
    if target.provider == "replay":
        return Replay(target.id)
    if target.provider == "local":
        from hdsp_agent.llm.local import local_model

        return local_model(target.id or None, device=settings.device, context_window=settings.context_window)
    from hdsp_agent.llm.hosted import hosted_model

    return hosted_model(target, settings)


class _Resilient:
    """A model with retries, a fallback and a recording around it. The pool closes what it wraps."""

    def __init__(
        self,
        link: Link,
        fallback: Callable[[], Awaitable[Link]] | None,
        patience: Patience,
        recorder: Recorder | None,
    ) -> None:
        self._model, self._breaker = link
        self._fallback = fallback
        self._spare: Model | None = None
        self._patience = patience
        self._recorder = recorder

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def _in_use(self) -> list[Model]:
        """Once the fallback has been needed, every request must suit it too."""
        return [self._model, self._spare] if self._spare else [self._model]

    @property
    def context_window(self) -> int:
        return min(model.context_window for model in self._in_use)

    @property
    def supports_tools(self) -> bool:
        return all(model.supports_tools for model in self._in_use)

    @property
    def supports_images(self) -> bool:
        return self._model.supports_images

    async def complete(self, request: Request, listener: Listener) -> Reply:
        try:
            reply = await self._ask(request, listener)
        except ModelError as error:
            if error.fault == "overflow":
                await self._record(request, None, listener)
            raise
        await self._record(request, reply, listener)
        return reply

    async def close(self) -> None:
        pass

    async def _ask(self, request: Request, listener: Listener) -> Reply:
        try:
            return await complete_with_retries(self._model, request, listener, self._patience, self._breaker)
        except ModelError as error:
            if not self._fallback or error.fault not in ("transient", "unavailable", "quota"):
                raise
            cause = error.message
        self._spare, breaker = await self._fallback()
        listener(Progress("restart"))
        listener(Progress("status", f"{cause} Asking {self._spare.name} instead."))
        if request.tools and not self._spare.supports_tools:
            raise ModelError("no_tools", f"{self._spare.name} cannot call tools.")
        return await complete_with_retries(self._spare, request, listener, self._patience, breaker)

    async def _record(self, request: Request, reply: Reply | None, listener: Listener) -> None:
        if self._recorder:
            try:
                await asyncio.to_thread(self._recorder.add, self, request, reply)
            except ModelError as error:
                # The reply is paid for, so a full disk must not lose it.
                listener(Progress("status", error.message))
