"""Changing a method's settings by name, with values as they are typed on a command line."""

import ast
import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar, get_origin

from jaxbearing.errors import ArgumentError, require
from jaxbearing.methods.base import Method
from jaxbearing.methods.recipe import Recipe
from jaxbearing.methods.settings import setting_types

MOST_COMBINATIONS = 1000
WORDS = {"none": None, "null": None, "true": True, "false": False}

AnyMethod = TypeVar("AnyMethod", bound=Method)


def with_settings(method: AnyMethod, assignments: Sequence[str]) -> AnyMethod:
    """Apply each `NAME=VALUE` to the method or to its recipe."""
    texts = dict(_parted(method, each, "--set") for each in assignments)
    return _changed(method, {name: _parsed(text) for name, text in texts.items()})


def swept(method: AnyMethod, assignments: Sequence[str]) -> dict[str, AnyMethod]:
    """A method for each combination of the values in each `NAME=VALUE,VALUE`, by the name of its row."""
    choices = {}
    for name, text in (_parted(method, each, "--sweep") for each in assignments):
        require(name not in choices, "--sweep", name, "given once for each setting, with all its values")
        values = _parsed(f"[{text}]")
        require(isinstance(values, list) and bool(values), "--sweep", text, "values with commas between them")
        choices[name] = values
    rows = {}
    for values in product(*choices.values()):
        changes = dict(zip(choices, values, strict=True))
        rows[", ".join(f"{name}={value}" for name, value in changes.items())] = _changed(method, changes)
        require(
            len(rows) <= MOST_COMBINATIONS,
            "--sweep",
            assignments,
            f"{MOST_COMBINATIONS} combinations or fewer",
        )
    return rows


def _parted(method: Method, assignment: str, option: str) -> tuple[str, str]:
    name, equals, text = assignment.partition("=")
    require(bool(equals), option, assignment, "NAME=VALUE")
    name = name.strip().lower().replace("-", "_").removeprefix("recipe.")
    own, of_recipe = setting_types(type(method)), setting_types(Recipe)
    if name not in own | of_recipe:
        hint = "".join(
            f"did you mean {near}? " for near in difflib.get_close_matches(name, own | of_recipe, 1)
        )
        raise ArgumentError(
            f"{method.name} has no setting {name!r:.60}: {hint}Its settings are {', '.join(own)}; "
            f"and its recipe's are {', '.join(of_recipe)}"
        )
    return name, text.strip()


def _parsed(text: str) -> Any:
    """As a Python literal, in which a word needs no quotes."""

    def literal(found: re.Match) -> str:
        word = found["word"]
        return repr(WORDS.get(word.lower(), word)) if word else found[0]

    try:
        return ast.literal_eval(
            re.sub(r"""'[^']*'|"[^"]*"|(?<![\w.])(?P<word>[^\W\d][\w.-]*)""", literal, text)
        )
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return text


def _changed(method: AnyMethod, changes: Mapping[str, Any]) -> AnyMethod:
    types, own, of_recipe = setting_types(type(method)), dict[str, Any](), {}
    for name, value in changes.items():
        if name not in types:
            of_recipe[name] = value
        elif get_origin(types[name]) is tuple:
            own[name] = tuple(value) if isinstance(value, tuple | list) else (value,)
        else:
            own[name] = value
    return replace(method, **own, recipe=Recipe(**of_recipe))
