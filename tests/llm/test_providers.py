from pathlib import Path

import pytest

from hdsp_agent.llm import providers
from hdsp_agent.protocol.model_settings import PROVIDERS


def test_every_provider_file_is_registered():
    files = {file.stem for file in Path(providers.__file__).parent.glob("*.py")}
    assert files - {"__init__", "base"} == PROVIDERS.keys()


@pytest.mark.parametrize("name", PROVIDERS)
def test_the_registry_withholds_every_key_variable(name):
    provider = providers.find_provider(name)
    for each in (provider, *provider.clouds.values()):
        assert all(variable.startswith(PROVIDERS[name]) for variable in each.key_variables)
