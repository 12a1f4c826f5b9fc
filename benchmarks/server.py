"""A Jupyter server in a process of its own, on a free loopback port. Use it inside `scratch()`."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import psutil


class Server:
    def __init__(self, workspace):
        command = [sys.executable, "-m", "jupyter_server", "--ip=127.0.0.1", "--port=0", "--allow-root"]
        command += ["--ServerApp.jpserver_extensions=hdsp_agent=True"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = psutil.Popen(command, cwd=workspace, **quiet)
        runtime = Path(os.environ["JUPYTER_RUNTIME_DIR"])
        while not (runtime / f"hdsp-agent-{self.process.pid}.json").exists():
            assert self.process.poll() is None, "The server did not start."
            time.sleep(0.05)
        info = json.loads((runtime / f"jpserver-{self.process.pid}.json").read_text())
        headers = {"Authorization": f"token {info['token']}"}
        url = f"{info['url']}hdsp-agent/v1/"
        self._http = httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=120)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._http.close()
        self.process.terminate()
        self.process.wait()

    def get(self, route):
        return self._http.get(route).raise_for_status().json()

    def post(self, route, **body):
        return self._http.post(route, json=body).raise_for_status().json()
