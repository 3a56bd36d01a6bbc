"""What makes two runs the same. A folder's `run.json` and each finished run store an `Identity`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import jax
import msgspec

from jaxbearing.data.recording import Recording, fingerprint
from jaxbearing.evaluation.results import plain
from jaxbearing.methods.stored import ABSENT_FROM_0_3_0
from jaxbearing.runs.code import Code
from jaxbearing.version import VERSION

FILE = "run.json"
# Up to 0.3.0 the settings held digests of the code, and a study's also held options that decide nothing.
RETIRED = {"code_sha256"}
RETIRED_FROM_STUDIES = {"dataset", "source", "preset", "study", "repeats", "out", "cluster"}


@dataclass(frozen=True)
class Identity:
    """All that decides a result: the settings, the data and the method's code."""

    settings: dict[str, Any]
    data_sha256: str
    release: str = "jaxbearing 0.2.0"  # the last that did not record itself
    code: list[Code] = field(default_factory=list)

    @classmethod
    def of(
        cls, settings: Mapping[str, Any], recordings: Sequence[Recording], code: Sequence[Code] = ()
    ) -> Self:
        return cls(
            plain(settings), fingerprint(recordings), f"jaxbearing {VERSION}, jax {jax.__version__}", [*code]
        )

    @classmethod
    def on(cls, folder: Path) -> Self | None:
        """That of the work in a folder, if it holds any of ours."""
        try:
            stored = msgspec.convert(json.loads((folder / FILE).read_bytes()), cls)
        except (OSError, ValueError, RecursionError):
            return None
        for name in RETIRED | (RETIRED_FROM_STUDIES if "studies of" in stored.settings else set()):
            stored.settings.pop(name, None)
        return stored

    @property
    def is_from_0_3_0(self) -> bool:
        """Whether release 0.3.0 or an earlier one started the run."""
        return self.release.startswith(("jaxbearing 0.2.", "jaxbearing 0.3."))

    def including(self, settings: Mapping[str, Any]) -> Self:
        """The identity of a job that also depends on these settings."""
        return type(self)(plain(settings) | self.settings, self.data_sha256, self.release, self.code)

    def difference_from(self, earlier: "Identity | None") -> str | None:
        """What keeps this run from being the earlier one, in words for a message."""
        if earlier is None:
            return "other settings"
        old, new = (
            each.settings | {"data_sha256": [each.data_sha256, each.settings.get("data_sha256")]}
            for each in (earlier, self)
        )
        return next(changes(old, new), None) or (None if self._has_code_of(earlier) else "other code")

    def _has_code_of(self, earlier: "Identity") -> bool:
        # Another release traces the same method differently, and those up to 0.3.0 kept no probe.
        same_release = self.release == earlier.release
        return all(
            ours.computes_like(theirs) and (ours.traced == theirs.traced or not same_release)
            for ours, theirs in zip(self.code, earlier.code, strict=False)
        )


def changes(old: Any, new: Any, name: str = "") -> Iterator[str]:
    """Each difference between stored settings and today's, in words."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from changes(
                old[key] if key in old else plain(ABSENT_FROM_0_3_0.get(key)), new.get(key), key
            )
    elif old != new:
        yield f"other {name.removesuffix('_sha256')}" if "_sha256" in name else f"{name} {old} (now {new})"
