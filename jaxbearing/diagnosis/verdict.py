"""`diagnose`: one verdict for each channel, from the stretches of a long one."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Integral

import numpy as np

from jaxbearing.bearings import FAULT_TYPES, Geometry
from jaxbearing.data.readers.selection import pick_channels
from jaxbearing.data.readers.stored import Column, StoredChannel
from jaxbearing.data.recording import Recording
from jaxbearing.data.tachometer import running_spans, turn_times, turns_at
from jaxbearing.data.windows import sample_rate_of
from jaxbearing.diagnosis.channels import LEAST_TURNS, is_finite_row, is_named_as_vibration, obstacle
from jaxbearing.diagnosis.machine import Machine
from jaxbearing.diagnosis.stretch import Diagnosis, judge, unjudged
from jaxbearing.errors import ArgumentError, DataError, require

MOST_TURNS = 400  # in one stretch
LONGEST_STRETCH = 3 * 2**20  # samples, unless a stretch would then have under FEWEST_TURNS
FEWEST_TURNS = 50
ANGLES_PER_TURN = 16  # on average, at which a tachometer's curve is read
LIKE_HZ = 120  # Few shafts turn at fewer rpm, and most at fewer Hz.
NOT_VIBRATION = "By its name, this channel is not vibration. If it is, ask for it by name, as with --channel."

Stretch = tuple[slice, np.ndarray | None]  # its samples, and a tachometer's angle at even times


def diagnose(
    recording: Recording,
    *,
    rpm: float | None = None,
    bearing: str | int | Geometry | None = None,
    orders: Sequence[float] | None = None,
    tach: str | None = None,
    pulses: int = 1,
    channels: Sequence[str] = (),
) -> dict[str, Diagnosis]:
    """Look for a bearing's fault frequencies in the envelope spectrum of each channel.

    Args:
        recording: The signals, with their sample rate.
        rpm: The shaft's speed, within 8%. By default the recording's own. A drift of up to 10% is followed.
        bearing: A name in the catalogue, such as "6205", or a `Geometry`. By default the recording's own.
        orders: In place of `bearing`, its maker's fault orders: inner, outer, ball and cage.
        tach: A channel with a tachometer's pulses, or with the speed in rpm. The speed may then vary freely,
            and `rpm` is not used.
        pulses: How many pulses the tachometer gives in one turn.
        channels: The channels to judge, whatever their names say. By default all but the tachometer.

    Returns:
        The verdict and its evidence, by the channel's name.

    >>> from jaxbearing import simulate
    >>> diagnose(simulate("outer"), rpm=1750, bearing="6205")["vibration"].verdict
    'outer'
    """
    if not isinstance(recording, Recording):
        raise ArgumentError(
            f"expected a Recording, got a {type(recording).__name__}; use read(path), "
            "or Recording({'name': samples}, sample_rate)"
        )
    require(isinstance(pulses, Integral) and pulses >= 1, "pulses", pulses, "a whole number from 1")
    if tach is None and pulses != 1:
        raise ArgumentError("pulses describes a tachometer; name its channel as tach or --tach")
    sample_rate = sample_rate_of(recording)
    spans: list[np.ndarray] = []
    wanted = [channels] if isinstance(channels, str) else channels
    columns = {name: _column(recording, name) for name in pick_channels(recording, wanted).channels}
    if tach is not None:
        tach, spans = _spans(recording, tach, pulses)
        columns.pop(tach, None)
        if not columns:
            raise DataError(f"{recording.name} has no channel to judge beside the tachometer {tach!r}")
        rpm = 60 * sample_rate * sum(len(span) - 1 for span in spans) / sum(map(np.ptp, spans))
    machine = Machine.of(recording, rpm, bearing, orders)

    results = {}
    for name, x in columns.items():
        if not (wanted or is_named_as_vibration(name)):
            results[name] = unjudged(NOT_VIBRATION, machine)
            continue
        if spans and len(x) != len(recording.channels[str(tach)]):
            raise DataError(f"{recording.name}: the channel {name!r} and the tachometer differ in length")
        if reason := obstacle(x, sample_rate, machine):
            result = unjudged(reason, machine)
        else:
            stretches = _by_turns(spans) if spans else _evenly(len(x), len(x) / sample_rate * machine.shaft)
            result = _combined(_judged(x, sample_rate, machine, stretch) for stretch in stretches)
        results[name] = result if spans else _with_unit_questioned(result)
    return results


def _column(recording: Recording, name: str) -> Column:
    samples = recording.channels[name]
    x = samples if isinstance(samples, StoredChannel) else np.asarray(samples)
    if not is_finite_row(x):
        raise DataError(f"{recording.name}: the channel {name!r} must be one row of finite real numbers")
    return x


def _spans(recording: Recording, tach: str, pulses: int) -> tuple[str, list[np.ndarray]]:
    """The tachometer's name as the recording spells it, and the times of the turns of each run."""
    name, *others = pick_channels(recording, [str(tach)]).channels
    require(not others, "tach", tach, "one channel")
    times = turn_times(name, _column(recording, name), sample_rate_of(recording), pulses)
    if not (spans := running_spans(times, LEAST_TURNS)):
        raise DataError(
            f"{recording.name}: the tachometer {name!r} shows under {LEAST_TURNS} regular turns; "
            "check the channel and the number of pulses in a turn"
        )
    return name, spans


def _count(samples: float, turns: float) -> int:
    to_fit_memory = min(math.ceil(samples / LONGEST_STRETCH), math.floor(turns / FEWEST_TURNS))
    return max(math.ceil(turns / MOST_TURNS), to_fit_memory)


def _evenly(samples: int, turns: float) -> Iterator[Stretch]:
    count = _count(samples, turns)
    size = samples // count
    return ((slice(start, start + size), None) for start in range(0, count * size, size))


def _by_turns(spans: list[np.ndarray]) -> Iterator[Stretch]:
    for span in spans:
        edges = np.linspace(0, len(span) - 1, _count(np.ptp(span), len(span)) + 1).astype(int)
        for first, last in pairwise(edges):
            times = span[first : last + 1]
            rows = slice(math.ceil(times[0]), math.floor(times[-1]))
            yield rows, turns_at(np.linspace(rows.start, rows.stop, ANGLES_PER_TURN * len(times)), times)


def _judged(x: Column, sample_rate: float, machine: Machine, stretch: Stretch) -> Diagnosis:
    rows, turns = stretch
    samples = x[rows]
    if samples.min() == samples.max():
        seconds = rows.start / sample_rate, rows.stop / sample_rate
        return replace(unjudged("The channel is silent.", machine), seconds=seconds)
    return judge(samples, sample_rate, rows.start / sample_rate, machine, turns)


def _combined(results: Iterable[Diagnosis]) -> Diagnosis:
    """Only the deepest result of each verdict is kept, so that memory does not grow with the recording."""
    votes: Counter[str] = Counter()
    faults: Counter[str] = Counter()
    deepest: dict[str, Diagnosis] = {}
    seconds = 0.0
    for result in results:
        seconds += np.ptp(result.seconds or 0)
        votes[result.verdict] += 1
        faults.update(result.faults)
        deepest[result.verdict] = max(deepest.get(result.verdict, result), result, key=_depth)
    count = votes.total()
    if count == 1:
        return result

    # Many stretches give chance many tries, so a fault must show in more than a tenth of them.
    fault = max(FAULT_TYPES, key=lambda fault: (votes[fault], votes[fault] and _depth(deepest[fault])))
    named: tuple[str, ...] = ()
    if faults[fault] > count / 10:
        verdict, result = fault, deepest[fault]
        named = (
            fault,
            *(other for other, seen in faults.most_common() if other != fault and seen > count / 10),
        )
    elif votes[fault]:
        verdict, result = "inconclusive", deepest[fault]
    else:
        verdict = "none" if votes["none"] > count / 2 else "inconclusive"
        result = deepest[verdict]
    tally = ", ".join(f"{name} in {number}" for name, number in votes.most_common())
    reason = f"{result.reason} Of {count} stretches of {seconds / count:.3g} s: {tally}."
    return replace(result, verdict=verdict, reason=reason, faults=named)


def _depth(result: Diagnosis) -> float:
    return max((family.depth for family in result.evidence.values()), default=0.0)


def _with_unit_questioned(result: Diagnosis) -> Diagnosis:
    if result.rpm >= LIKE_HZ or result.measured_rpm:
        return result
    question = f"Is {result.rpm:g} the speed in Hz? Then give {60 * result.rpm:g} rpm."
    return replace(result, verdict="inconclusive", faults=(), reason=f"{question} {result.reason}")
