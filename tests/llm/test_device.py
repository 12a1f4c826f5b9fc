import platform

import pytest

from hdsp_agent.llm import device
from hdsp_agent.llm.device import detect_device
from hdsp_agent.protocol.base import AgentError


@pytest.fixture(autouse=True)
def bare_linux(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    device._best_device.cache_clear()
    yield
    device._best_device.cache_clear()


def install_nvidia_smi(folder, script):
    program = folder / "nvidia-smi"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return program


@pytest.mark.parametrize(("given", "expected"), [("cpu", "cpu"), (" MPS ", "mps"), ("cuda:1", "cuda:1")])
def test_a_named_device_wins(tmp_path, given, expected):
    install_nvidia_smi(tmp_path, "echo 'GPU 0: Card'")
    assert detect_device(given) == expected


@pytest.mark.parametrize("given", ["gpu", "cuda:", "cuda:-1", "cpu:0", "cuda; ls"])
def test_an_unknown_device_is_refused_with_the_choices(given):
    with pytest.raises(AgentError, match="cpu, cuda, cuda:N or mps"):
        detect_device(given)


@pytest.mark.parametrize(
    ("script", "expected"),
    [("echo 'GPU 0: Card'", "cuda"), ("echo 'GPU access blocked'; exit 9", "cpu"), ("exit 0", "cpu")],
)
def test_cuda_needs_an_nvidia_smi_that_lists_a_card(tmp_path, script, expected):
    install_nvidia_smi(tmp_path, script)
    assert detect_device() == expected


@pytest.mark.parametrize(("machine", "expected"), [("arm64", "mps"), ("x86_64", "cpu")])
def test_only_apple_silicon_gets_mps(monkeypatch, machine, expected):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: machine)
    assert detect_device() == expected


def test_detection_runs_once(tmp_path):
    program = install_nvidia_smi(tmp_path, "echo 'GPU 0: Card'")
    detect_device()
    program.unlink()
    assert detect_device() == "cuda"
