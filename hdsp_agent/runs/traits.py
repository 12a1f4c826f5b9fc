"""The settings as a traitlets class, for Jupyter's config system.

`Settings` defines each name, type, default and help text, and validates every source alike.
"""

from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo
from traitlets import Bool, Dict, Enum, Float, Int, List, TraitType, Unicode
from traitlets.config import Configurable
from traitlets.config.loader import DeferredConfig, DeferredConfigList, DeferredConfigString, LazyConfigValue

from hdsp_agent.protocol.settings import Settings

_TRAIT_TYPES: dict[Any, Any] = {
    str: Unicode, SecretStr: Unicode, int: Int, float: Float, bool: Bool, list: List, dict: Dict
}  # fmt: skip


def _trait(field: FieldInfo) -> TraitType[Any, Any]:
    kind = field.annotation
    if get_origin(kind) in (Union, UnionType):
        kind = get_args(kind)[0]
    options = {"default_value": field.default, "allow_none": field.default is None, "help": field.description}
    trait: TraitType[Any, Any] = (
        Enum(get_args(kind), **options)
        if get_origin(kind) is Literal
        else _TRAIT_TYPES[get_origin(kind) or kind](**options)
    )
    return trait.tag(config=True)


_TRAITS = {name: _trait(field) for name, field in Settings.model_fields.items()}
HdspAgent: type[Configurable] = type(
    "HdspAgent",
    (Configurable,),
    {"__doc__": "HDSP Agent's settings. HDSP_AGENT_<NAME> in the environment overrides each.", **_TRAITS},
)


def resolve(name: str, value: Any) -> Any:
    """Evaluate a list or mapping that traitlets deferred: from a command line, or built with `.append()`."""
    trait = _TRAITS[name]
    if not isinstance(trait, List | Dict):
        return value
    if isinstance(value, DeferredConfigString) and not value.startswith(("[", "{")):
        value = DeferredConfigList([value])
    if isinstance(value, LazyConfigValue):
        return value.get_value(trait.default())
    return value.get_value(trait) if isinstance(value, DeferredConfig) else value
