"""The shared kernel, with the agent and a user as its two clients."""

import pytest

from tests.kernel.support import Notebook, User


@pytest.fixture
def client(wiped_kernel):
    return wiped_kernel


@pytest.fixture
def user(shared_kernel, wiped_kernel):
    user = User(shared_kernel.manager)
    yield user
    user.client.stop_channels()


@pytest.fixture
def notebook(client, user):
    return Notebook(client, user)
