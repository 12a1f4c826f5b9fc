"""Lists the secrets that are sent to a model's server, so that they can be masked everywhere else."""

import os
import re
from itertools import filterfalse

from hdsp_agent.llm.providers import hosted_providers
from hdsp_agent.protocol.model_settings import ModelSettings

SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie|password", re.IGNORECASE)
URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
SHORTEST_KEY = 8
LONGEST_PLACEHOLDER = 24
# Values for a server that needs no key, such as `not-needed`. Masking one would alter ordinary text.
PLACEHOLDER = re.compile(
    r"""(?: [\W_] | sk | no[nt]? | needed | required | (?:un)?used | any(?:thing)? | dummy | fake | test
      | empty | none | null | placeholder | example | default | ignored? | applicable | change | replace | me
      | your | some | here | api | key | token | password | value | string | auth | local(?:host)? | lm
      | studio | o?llama | cpp | vllm | litellm | openai | abc | x{3,}+ | 0{3,}+
      | 0?123(?:4(?:5(?:6(?:7(?:8(?:90?)?)?)?)?)?)? )+""",
    re.IGNORECASE | re.VERBOSE,
)
# Among plain words, one of these makes the phrase a placeholder too.
NOT_A_KEY = re.compile(r"no|not|dummy|fake|testing|whatever", re.IGNORECASE)
# One pronounceable word of up to 12 letters, in one case or capitalised.
WORD = re.compile(r"(?!.*(?i:[^aeiouy]{5}|.secret|secret.{2}))(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12})")


def provider_keys(settings: ModelSettings) -> list[str]:
    """Longest first, since one key may contain another. Placeholders are left out."""
    providers = [each for hosted in hosted_providers().values() for each in (hosted, *hosted.clouds.values())]
    values = [
        os.environ.get(name, "") for each in providers for name in each.key_variables + each.other_secrets
    ]
    if settings.api_key:
        values.append(settings.api_key.get_secret_value())
    for name, value in settings.extra_headers.items():
        if SECRET_HEADER.search(name):
            values.append(re.sub(r"^(Bearer|Basic) ", "", value.get_secret_value()))
    # No vendor issues one word as a key, but a person may choose one as a password.
    keys = {key for key in map(str.strip, values) if not WORD.fullmatch(key)}
    keys.update(URL_PASSWORD.findall(settings.base_url or ""), URL_PASSWORD.findall(settings.proxy or ""))
    return sorted(filterfalse(_is_placeholder, keys), key=lambda key: (-len(key), key))


def _is_placeholder(key: str) -> bool:
    words = re.split(r"[\W_]+", key.rstrip("0123456789"))
    says_so = all(map(WORD.fullmatch, words)) and any(map(NOT_A_KEY.fullmatch, words))
    is_phrase = len(key) <= LONGEST_PLACEHOLDER and (says_so or bool(PLACEHOLDER.fullmatch(key)))
    return len(key) < SHORTEST_KEY or is_phrase


def hide_keys(text: str, settings: ModelSettings) -> str:
    for key in provider_keys(settings):
        text = text.replace(key, "[key]")
    return text
