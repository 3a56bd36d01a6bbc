"""Which series of a file were recorded together, and which such group is read."""

from collections.abc import Sequence
from pathlib import Path

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.contents import Contents, NoSignalError, listing, notify
from jaxbearing.data.readers.selection import names_meant
from jaxbearing.data.readers.timing import AGREEMENT
from jaxbearing.errors import DataError

SAME_LENGTH = 0.99  # the common rates differ by more than this, so other lengths may mean another rate
SHORTEST = 0.6  # of the other's length, for two series that are stated to share their rate
SAME_START = 0.01  # of the duration
SETTING = 64  # so few numbers beside a signal are a date or a calibration, and need no notice


def _hertz(series: Contents) -> float | None:
    """The surest stated rate. A step of 1 without a unit only counts samples."""
    rates = [rate for rate in series.rates if rate.has_unit or rate.hertz != 1]
    return min(rates, key=lambda rate: rate.rounding).hertz if rates else None


def _are_together(one: Contents, other: Contents) -> bool:
    if one.span and other.span:
        duration, other_duration = one.span[1] - one.span[0], other.span[1] - other.span[0]
        tolerance = duration * max(SAME_START, 1.5 / one.length)
        if abs(one.span[0] - other.span[0]) > tolerance:
            return False
        if one.length == other.length and abs(duration - other_duration) > tolerance:
            return False
    shorter, longer = sorted((one.length, other.length))
    if (hertz := _hertz(one)) and (other_hertz := _hertz(other)):
        return abs(hertz / other_hertz - 1) <= AGREEMENT and shorter >= SHORTEST * longer
    return shorter >= SAME_LENGTH * longer


def recorded_together(series: Sequence[Contents]) -> list[Contents]:
    """Join the series that share their rate and their start. The group to read by default comes first."""
    groups: list[Contents] = []
    for each in series:
        group = next((group for group in groups if _are_together(group, each)), None)
        if group is None:
            groups.append(each)
            continue
        group.columns |= each.columns
        group.rates = list(dict.fromkeys(group.rates + each.rates))
        group.units |= each.units
        group.lines |= each.lines
        group.clocks |= each.clocks
        group.span = group.span or each.span
    longest = max((group.length for group in groups), default=0)
    candidates = [group for group in groups if group.length > SETTING or group.length == longest]
    by_rate = all(map(_hertz, candidates))

    def merit(group: Contents) -> tuple[bool, bool, float, int]:
        has_signal = not all(map(vocabulary.is_operating, _signals(group)))
        hertz = float(f"{_hertz(group) or 0:.3g}") if by_rate else 0.0
        return group.length > SETTING or group.length == longest, has_signal, hertz, group.length

    return sorted(groups, key=merit, reverse=True)


def _signals(group: Contents) -> list[str]:
    """The columns that are not times by their names alone."""
    return [name for name in group.columns if name not in group.clocks and not vocabulary.is_time(name)]


def choose(groups: Sequence[Contents], path: Path, wanted: Sequence[str], prefer: Sequence[str]) -> Contents:
    """The group with the `wanted` channels, or else with a preferred one, or else the first."""
    if not groups:
        raise NoSignalError("has no signal; save one column or vector per channel")
    if len(groups) == 1:
        return groups[0]
    owners = {name: group for group in reversed(groups) for name in _signals(group)}
    names = [name for group in groups for name in _signals(group)]
    if picked := names_meant(wanted, names):
        if apart := [name for name in picked if owners[name] is not owners[picked[0]]]:
            raise DataError(
                f"{picked[0]!r} and {apart[0]!r} differ in sample rate, length or start; read one at a time"
            )
        return owners[picked[0]]
    if preferred := [name for name in prefer if name in owners]:
        return owners[preferred[0]]
    others = [group for group in groups[1:] if group.length > SETTING or group.rates or group.span]
    if left_out := [name for group in others for name in _signals(group)]:
        reason = "of another sample rate, length or start, and read only if --channel asks"
        notify(path, f"left out {listing(left_out)}: {reason}")
    return groups[0]
