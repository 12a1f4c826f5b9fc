"""A real server in the test's own process, on pytest-jupyter's loopback port."""

import os

import pytest
from traitlets.config import Config

from tests.hosts.server.client import Client


@pytest.fixture
def server_settings():
    """Override it to add to the server's config."""
    return {}


@pytest.fixture
def jp_server_config(server_settings):
    config = Config({"ServerApp": {"ip": "127.0.0.1", "jpserver_extensions": {"hdsp_agent": True}}})
    config.ServerApp.allow_unauthenticated_access = False
    config.merge(Config(server_settings))
    return config


@pytest.fixture
def root(jp_root_dir):
    return jp_root_dir


@pytest.fixture
def client(model, no_rehearsal, jp_serverapp, http_server, jp_asyncio_loop):
    jp_asyncio_loop.run_until_complete(jp_serverapp.extension_manager.start_all_extensions())
    logged_in = Client(jp_serverapp.connection_url, jp_serverapp.identity_provider.token)
    yield logged_in
    jp_asyncio_loop.run_until_complete(logged_in.close())
    jp_asyncio_loop.run_until_complete(jp_serverapp.extension_manager.stop_all_extensions())
    assert "HDSP_AGENT_LINK" not in os.environ
