"""Servers in processes of their own, each on a loopback port that the system has just handed out."""

import contextlib
import os
import secrets
import socket
import subprocess
import sys
import time

import psutil

from tests.hosts.server.client import PATIENCE_S


def _reserved_port():
    """Left in TIME_WAIT: for a minute the system hands it to nobody, but a server that names it may bind."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return server.getsockname()[1]


def free_ports(count):
    return [_reserved_port() for _ in range(count)]


def private_environment(home, **more):
    folders = (
        "JUPYTER_DATA_DIR",
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_RUNTIME_DIR",
        "IPYTHONDIR",
        "ANTHROPIC_CONFIG_DIR",
    )
    fixed = {"NO_PROXY": "127.0.0.1", "HDSP_AGENT_REHEARSE_SECONDS": "0"}
    return {name: str(home / name.lower()) for name in folders} | fixed | more


def _listens(process, port):
    with contextlib.suppress(psutil.Error):
        return any(
            each.status == psutil.CONN_LISTEN and each.laddr.port == port
            for member in [process, *process.children(recursive=True)]
            for each in member.net_connections()
        )


@contextlib.contextmanager
def running(module, options, *, port, cwd, env):
    """`python -m module`, once it listens. It is ended afterwards, with all that it started."""
    log = cwd.parent / f"{module}.log"
    command = [sys.executable, "-m", module, *(f"--{name}={value}" for name, value in options.items())]
    with log.open("w") as file:
        process = psutil.Popen(
            command, cwd=cwd, env=os.environ | env, stdin=subprocess.DEVNULL, stdout=file, stderr=file
        )
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not _listens(process, port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield process
    finally:
        family = [process, *process.children(recursive=True)] if process.poll() is None else []
        if family:
            process.terminate()
        for survivor in psutil.wait_procs(family, timeout=20)[1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                survivor.kill()


@contextlib.contextmanager
def jupyter_server(root, env, **options):
    """Yields its process, address and token."""
    [port], token = free_ports(1), secrets.token_hex(16)
    options |= {
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.port": port,
        "ServerApp.port_retries": 0,
        "ServerApp.root_dir": root,
        "ServerApp.allow_root": True,
        "ServerApp.jpserver_extensions": "hdsp_agent=True",
        "IdentityProvider.token": token,
    }
    with running("jupyter_server", options, port=port, cwd=root, env=env) as process:
        yield process, f"http://127.0.0.1:{port}/", token
