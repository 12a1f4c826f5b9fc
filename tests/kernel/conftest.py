"""One kernel serves the tests that do not kill it, and is wiped between them."""

import asyncio

import pytest

from hdsp_agent.kernel.executors.client import ClientExecutor
from tests.kernel.support import Notebook, User, start_kernel

WIPE = """
import sys
sys.last_value = None
for name, module in list(sys.modules.items()):
    if name.startswith('_hdsp_probe_') and name.endswith('.history'):
        module.HISTORY.seal()
        module.HISTORY.__init__()
%reset -f
"""


@pytest.fixture(scope="session")
def shared_kernel(tmp_path_factory):
    loop = asyncio.new_event_loop()
    manager = loop.run_until_complete(start_kernel(tmp_path_factory.mktemp("kernel")))
    yield manager
    loop.run_until_complete(manager.shutdown_kernel(now=True))
    loop.close()


@pytest.fixture
def user(shared_kernel, jp_asyncio_loop):
    user = User(shared_kernel)
    yield user
    user.client.stop_channels()


@pytest.fixture
def client(shared_kernel, user, jp_asyncio_loop):
    assert jp_asyncio_loop.run_until_complete(user.run(WIPE))["status"] == "ok"
    executor = jp_asyncio_loop.run_until_complete(ClientExecutor.connect(shared_kernel))
    yield executor
    jp_asyncio_loop.run_until_complete(executor.close())


@pytest.fixture
def notebook(client, user):
    return Notebook(client, user)
