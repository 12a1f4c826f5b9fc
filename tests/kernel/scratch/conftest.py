import pytest

from hdsp_agent.kernel.scratch.client import ScratchExecutor, confinement_obstacle


@pytest.fixture
def scratch(client, folder, jp_asyncio_loop):
    """A copy of the shared kernel, whose workspace is `folder`."""
    if obstacle := jp_asyncio_loop.run_until_complete(confinement_obstacle(client)):
        pytest.skip(obstacle)
    executor = ScratchExecutor(client, [str(folder)])
    yield executor
    jp_asyncio_loop.run_until_complete(executor.close())
