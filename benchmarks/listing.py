"""How long `GET runs` takes with 1,000 stored runs: python -m benchmarks.listing

Each run is a copy of the log in tests/fixtures/run-v1. Times are the server's CPU seconds.
"""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.common import scratch, verdict
from benchmarks.server import Server
from hdsp_agent.runs.folders import home

RUNS = 1000
FIXTURE = Path(__file__).parents[1] / "tests" / "fixtures" / "run-v1" / "hdsp-agent" / "runs"


def store_runs(workspace):
    [log] = FIXTURE.glob("*.jsonl")
    text = log.read_text(encoding="utf-8").replace('"/workspace"', json.dumps(str(workspace)))
    for number in range(RUNS):
        folder = home() / "runs" / f"20260101-000000-{number:06x}"
        shutil.copytree(log.with_suffix(""), folder, ignore=shutil.ignore_patterns("files"))
        folder.with_suffix(".jsonl").write_text(text.replace(log.stem, folder.name), encoding="utf-8")


def list_once(workspace):
    """The first call of a new server. `status` comes before it, as in a tab, and pays for the imports."""
    with Server(workspace) as server:
        server.get("status")
        before = sum(server.process.cpu_times()[:2])
        assert len(server.get("runs")) == RUNS
        return sum(server.process.cpu_times()[:2]) - before


def main():
    with scratch() as workspace:
        store_runs(workspace)
        print(f"With no summary yet, as once after an upgrade: {list_once(workspace):.2f} s")
        return verdict("First call after a server start", list_once(workspace), 0.5, "s")


if __name__ == "__main__":
    sys.exit(not main())
