"""Reading the settings that earlier releases stored, in models and in stopped runs."""

import inspect
from dataclasses import replace
from typing import Any

from jaxbearing.methods.base import Method, settings_of
from jaxbearing.methods.envelope import Envelope
from jaxbearing.methods.image_baselines import ImageBaseline
from jaxbearing.methods.mffd import MFFD
from jaxbearing.methods.mtsf_fm import MTSFFM
from jaxbearing.methods.recipe import BASIC_RECIPE, Recipe
from jaxbearing.methods.settings import built_in_class

# The settings that each model format was the last to lack, with the values that describe what was done then.
# A recipe's missing settings are those of `BASIC_RECIPE`. Format 2 lasted until release 0.3.0.
ABSENT: dict[int, dict[type, dict[str, Any]]] = {
    1: {
        MFFD: {"normalise": False, "by_frequency": False, "equaliser_db": 0.0, "failures": 0.0},
        MTSFFM: {"image_db": None, "by_frequency": False},
    },
    2: {
        MFFD: {"noise_kept": 0.0, "remove_tone": False},
        MTSFFM: {"equaliser_db": 0.0},
        ImageBaseline: {
            "ssa_window": 32,
            "ssa_rank": None,
            "noise_kept": 0.0,
            "remove_tone": False,
            "by_frequency": False,
        },
        Envelope: {"needs_evidence": False, "class_faults": ()},
    },
}
# By name, for the settings of a stopped run, whose method is not known when they are read.
ABSENT_FROM_0_3_0 = vars(BASIC_RECIPE) | {
    name: value for absent in ABSENT[2].values() for name, value in absent.items()
}


def completed(kind: type[Method], settings: dict[str, Any], format_version: int) -> dict[str, Any]:
    """A stored model's settings, with those that its format lacks."""
    for last_format, by_kind in ABSENT.items():
        for parent, absent in by_kind.items():
            if format_version <= last_format and issubclass(kind, parent):
                settings = absent | settings
    if isinstance(recipe := settings.get("recipe"), dict):
        settings = settings | {"recipe": vars(BASIC_RECIPE) | recipe}
    return settings


def as_in_0_3_0(method: Method) -> Method:
    """The method that the same call made in release 0.3.0, so that a run which it began can go on."""
    if not (presets := _presets_in_0_3_0(method)):
        return method
    own = settings_of(method).items()
    today, changes = max(presets, key=lambda pair: sum(each in own for each in settings_of(pair[0]).items()))

    def undone(given: Any, default: Any, earlier: dict[str, Any]) -> dict[str, Any]:
        return {name: old for name, old in earlier.items() if getattr(given, name) == getattr(default, name)}

    recipe = undone(method.recipe, today.recipe, {"coloured": 0.0} | changes.pop("recipe", {}))
    for parent, absent in ABSENT[2].items():
        changes |= absent if isinstance(method, parent) else {}
    return replace(method, **undone(method, today, changes), recipe=Recipe(**recipe))


def _presets_in_0_3_0(method: Method) -> list[tuple[Method, dict[str, Any]]]:
    """Each of today's presets of the method's kind, with the defaults that were different then."""
    if isinstance(method, MFFD):
        return [(MFFD(), {"ssa_rank": 28, "recipe": {"noisy": 0.25}}), (MFFD.paper(), {"ssa_rank": 16})]
    if isinstance(method, MTSFFM):
        recipe = {"learning_rate": 1e-3, "min_windows": 4000, "noisy": 0.6}
        return [(MTSFFM(), {"hop": 256, "recipe": recipe}), (MTSFFM.paper(), {})]
    built_in = built_in_class(method)
    if isinstance(method, ImageBaseline):
        return [(built_in(), {"stft_size": 62, "stft_hop": 32})]
    return [] if inspect.isabstract(built_in) else [(built_in(), {})]
