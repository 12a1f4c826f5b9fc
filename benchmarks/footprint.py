"""What HDSP Agent costs when it is not in use: python -m benchmarks.footprint

Times are CPU seconds, and each is the median of five starts.
"""

import json
import statistics
import subprocess
import sys
import time
import urllib.request
from importlib import metadata
from pathlib import Path

import psutil
from jupyter_client.manager import start_new_kernel
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from tenacity import retry, stop_after_delay, wait_fixed

import hdsp_agent
from benchmarks.common import scratch, verdict

MIB = 2**20


def cpu(process):
    return sum(process.cpu_times()[:2])


def load_extension():
    manager, client = start_new_kernel()
    client.execute_interactive("pass")
    kernel = psutil.Process(manager.provisioner.pid)
    start, memory = cpu(kernel), kernel.memory_info().rss
    assert client.execute_interactive("%load_ext hdsp_agent")["content"]["status"] == "ok"
    cost = (cpu(kernel) - start) / start, (kernel.memory_info().rss - memory) / MIB
    client.stop_channels()
    manager.shutdown_kernel(now=True)
    return cost


def server_start(workspace, *, enabled):
    config = workspace / "config.json"
    extensions = {"jupyterlab": True, "hdsp_agent": enabled}
    config.write_text(
        json.dumps({"ServerApp": {"jpserver_extensions": extensions, "port": 0, "allow_root": True}})
    )
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", f"--config={config}"]
    server = psutil.Popen(command, cwd=workspace, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    try:
        runtime = workspace.parent / "jupyter_runtime_dir"
        while not (file := runtime / f"jpserver-{server.pid}.json").exists() or not file.stat().st_size:
            assert server.poll() is None, "The server did not start."
            time.sleep(0.05)
        info = json.loads(file.read_text())
        # Jupyter writes that file before it listens.
        open_url = retry(stop=stop_after_delay(60), wait=wait_fixed(0.05))(urllib.request.urlopen)
        open_url(f"{info['url']}api/status?token={info['token']}").close()
        assert (runtime / f"hdsp-agent-{server.pid}.json").exists() == enabled
        return cpu(server)
    finally:
        server.terminate()
        server.wait()


def closure(name, extras=(), found=None):
    found = {} if found is None else found
    distribution = found[canonicalize_name(name)] = metadata.distribution(name)
    for needed in map(Requirement, distribution.requires or []):
        applies = not needed.marker or any(
            needed.marker.evaluate({"extra": extra}) for extra in ("", *extras)
        )
        if applies and (canonicalize_name(needed.name) not in found or needed.extras):
            closure(needed.name, needed.extras, found)
    return found


def install_size():
    """Files as installed, bytecode included, of all that JupyterLab does not need anyway."""
    ours, theirs = closure("hdsp-agent"), closure("jupyterlab")
    files = {Path(file.locate()) for name in ours.keys() - theirs.keys() for file in ours[name].files}
    files |= set(Path(hdsp_agent.__file__).parent.rglob("*"))  # an editable install lists none of these
    return sum(file.stat().st_size for file in files if file.is_file()) / MIB


def main():
    with scratch() as workspace:
        share, memory = map(statistics.median, zip(*(load_extension() for _ in range(5)), strict=True))
        pairs = [
            (server_start(workspace, enabled=True), server_start(workspace, enabled=False)) for _ in range(5)
        ]
    ours, plain = map(statistics.median, zip(*pairs, strict=True))
    return all(
        [
            verdict("%load_ext against the kernel's start", share, 0.3),
            verdict("%load_ext memory", memory, 15, "MiB"),
            verdict("Server start against plain JupyterLab", ours / plain, 1.1),
            verdict("Install size beyond JupyterLab", install_size(), 210, "MiB"),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
