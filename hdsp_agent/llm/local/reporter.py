"""Sends a job's events from the model's process to the agent, and ends a cancelled job."""

import threading
from dataclasses import dataclass, field
from typing import BinaryIO, Literal

from hdsp_agent.llm.local.wire import Event, Update


class Cancelled(BaseException):
    """Not an `Exception`, so that no library's retry or fallback catches it."""


@dataclass(frozen=True)
class Reporter:
    """Each `report` is also a point at which a cancelled job ends."""

    wire: BinaryIO
    cancelled: threading.Event = field(default_factory=threading.Event)

    def report(self, kind: Literal["text", "status"], text: str) -> None:
        if self.cancelled.is_set():
            raise Cancelled
        if text:
            self.send(Update(kind=kind, text=text))

    def send(self, event: Event) -> None:
        # The first newline ends whatever a site hook may have printed.
        self.wire.write(b"\n" + event.model_dump_json().encode() + b"\n")
        self.wire.flush()
