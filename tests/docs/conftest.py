import os
import shutil
import sysconfig

import pytest

from tests.docs.manual import ROOT


@pytest.fixture
def penguins(folder):
    """The working directory, with the table that the examples name."""
    shutil.copy(ROOT / "notebooks/data/penguins.csv", folder)
    return folder


@pytest.fixture(autouse=True)
def as_in_a_readers_shell(monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    # The examples that start pytest need none of its plugins, which are slow to load.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
