"""Which signals a stated rate belongs to, in a file of named variables."""

import re
from collections.abc import Iterable

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.groups import SAME_LENGTH
from jaxbearing.data.readers.vocabulary import AXIS_UNIT, RATE, STEP, VAGUE_STEP, Entry

Keys = tuple[str, ...]  # the path of a variable through structs, cells and groups


def _tokens(keys: Keys) -> set[str | Keys]:
    """What ties variables together: the structs around them, and the words and numbers in their paths."""
    spelled = " ".join(word for key in keys for word in vocabulary.words(key))
    return {*re.findall(r"\d+|[^\W\d]+", spelled), *(keys[:depth] for depth in range(1, len(keys) + 1))}


def _timing_name(keys: Keys) -> tuple[str, Keys, set[str]] | None:
    """Of a scalar about timing: its plain name, the rest of its path, and the words that name its signal.

    So `fs_mic` gives `fs` and `mic`.
    """
    at = max((at for at, key in enumerate(keys) if not key.isdigit()), default=0)  # past a struct's index
    rest = (*keys[:at], *keys[at + 1 :])
    if vocabulary.is_named(keys[at], RATE, STEP, VAGUE_STEP):
        return keys[at], rest, set()
    for start in range(at, max(at - 3, -1), -1):
        if vocabulary.is_named(name := ".".join(keys[start : at + 1]), AXIS_UNIT):
            return name, (*keys[:start], *keys[at + 1 :]), set()
    parts = re.findall(r"\d+|[^\W\d]+", " ".join(vocabulary.words(keys[at])))
    unit = [parts.pop()] if parts[1:] and parts[-1] in vocabulary.HERTZ | vocabulary.SECONDS else []
    for cut in range(1, len(parts)):
        for name_parts, signal in ((parts[:cut], parts[cut:]), (parts[cut:], parts[:cut])):
            if vocabulary.is_named(" ".join(name_parts), RATE, STEP):
                return " ".join(name_parts + unit), rest, set(signal)
    return None


def entries_by_array(scalars: dict[Keys, str], lengths: dict[Keys, int]) -> dict[Keys, list[Entry]]:
    """The settings about each array's timing.

    A setting belongs to the arrays whose paths are most like its own, and an array takes the closest of its
    settings. A rate that several arrays share holds only for the longest of them.
    """
    tokens = {keys: _tokens(keys) for keys in lengths}
    claims: dict[Keys, list[tuple[int, Keys, Entry]]] = {keys: [] for keys in lengths}
    units: dict[Keys, list[Entry]] = {keys: [] for keys in lengths}
    for keys, value in scalars.items():
        if not (found := _timing_name(keys)):
            continue
        name, rest, signal = found
        own = _tokens(rest) | signal
        is_meant = {other: not signal or _is_abbreviated_in(signal, tokens[other]) for other in lengths}
        closeness = {other: len(own & tokens[other]) + bool(signal) for other in lengths if is_meant[other]}
        closest = max(closeness.values(), default=None)
        for owner in (other for other in closeness if closeness[other] == closest):
            if vocabulary.is_named(name, AXIS_UNIT):
                units[owner].append((name, value))
            else:
                claims[owner].append((closeness[owner], keys, (name, value)))

    longest: dict[Keys, int] = {}
    for owner, each in claims.items():
        each[:] = [claim for claim in each if claim[0] == max(each)[0]]
        for _, keys, _ in each:
            longest[keys] = max(longest.get(keys, 0), lengths[owner])
    return {
        owner: units[owner]
        + [entry for _, keys, entry in each if lengths[owner] >= SAME_LENGTH * longest[keys]]
        for owner, each in claims.items()
    }


def clocks_by_array(clocks: list[Keys], arrays: Iterable[Keys]) -> dict[Keys, Keys]:
    """Each array's time vector, where the path of one is more like its own than those of the others are."""
    tokens, owned = {clock: _tokens(clock) for clock in clocks}, {}
    for keys in arrays:
        own = _tokens(keys)
        closeness = {clock: len(own & tokens[clock]) for clock in clocks}
        best = max(closeness.values())
        closest = [clock for clock in clocks if closeness[clock] == best]
        if len(closest) == 1 and keys not in tokens:
            owned[keys] = closest[0]
    return owned | {clock: clock for clock in owned.values()}


def _is_abbreviated_in(signal: set[str], tokens: set[str | Keys]) -> bool:
    """Whether each word is in the path, whole or as the start of one: `vib` stands for `vibration`."""
    words = [token for token in tokens if isinstance(token, str)]
    return all(
        part in words or (part.isalpha() and any(w.startswith(part) for w in words)) for part in signal
    )
