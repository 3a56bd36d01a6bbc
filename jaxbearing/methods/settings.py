"""Holding the settings of a method or a recipe to their declared types."""

import dataclasses
from functools import cache
from typing import Any, get_type_hints

import msgspec
import numpy as np

from jaxbearing.errors import ArgumentError, shown


@cache
def setting_types(kind: type) -> dict[str, Any]:
    """The type of each setting of a dataclass, but for the recipe, which has settings of its own."""
    types = get_type_hints(kind)
    names = (each.name for each in dataclasses.fields(kind) if each.name not in ("recipe", "_recipe_before"))
    return {name: types[name] for name in names}


def built_in_class(settings: Any) -> type:
    """The class of these settings or, for a user's subclass, its nearest base in jaxbearing."""
    return next(kind for kind in type(settings).__mro__ if kind.__module__.startswith("jaxbearing."))


def coerce_settings(settings: Any) -> None:
    """Give each setting that jaxbearing declares its type, so that a list becomes a tuple, or refuse it."""
    for name, kind in setting_types(built_in_class(settings)).items():
        value = getattr(settings, name)
        if kind is not Any and value is not msgspec.UNSET:
            object.__setattr__(settings, name, _converted(name, value, kind))


def _converted(name: str, value: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(msgspec.to_builtins(value, enc_hook=_from_array), kind)
    except (TypeError, ValueError):
        expected = kind.__name__ if isinstance(kind, type) else str(kind).replace("typing.", "")
        raise ArgumentError(f"{name} must be of type {expected}, got {shown(value)}") from None


def _from_array(value: Any) -> Any:
    if np.asarray(value).dtype == object:
        raise TypeError
    return np.asarray(value).tolist()
