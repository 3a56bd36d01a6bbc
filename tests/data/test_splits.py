from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import split
from jaxbearing.errors import ArgumentError, DataError

SHARES = (0.7, 0.1, 0.2)


def rig(bearings, runs, length=1000, classes="abc"):
    return [
        Recording({"x": np.zeros(length)}, 1, label=c, bearing=f"{c}{b}", source=f"{c}{b}-{run}")
        for c in classes
        for b in range(bearings)
        for run in range(runs)
    ]


def divide(recordings, window=100, hop=50, **options):
    return split(recordings, window=window, hop=hop, shares=SHARES, **options)


def samples_of(side):
    return {
        (o, s)
        for o, start in zip(side.owners, side.starts, strict=True)
        for s in range(start, start + side.size)
    }


@pytest.mark.parametrize(
    ("recordings", "protocol", "shared"),
    [
        (rig(2, 1), "bearing", []),
        (rig(1, 2), "recording", ["bearings"]),
        (rig(1, 1), "time", ["recordings", "bearings"]),
        (rig(3, 1) + rig(1, 1, classes="d"), "time", ["recordings", "bearings"]),
        ([replace(r, bearing=None) for r in rig(2, 1)], "recording", ["perhaps bearings (not identified)"]),
        ([replace(r, source=r.label) for r in rig(1, 2)], "time", ["recordings", "bearings"]),
    ],
)
def test_the_default_is_the_strictest_that_the_data_allows(recordings, protocol, shared):
    sides = divide(recordings)
    assert (sides.protocol, sides.shared) == (protocol, shared)


def test_the_paper_protocol_keeps_the_ratios_and_owns_up_to_shared_samples():
    sides = divide(rig(1, 1, length=5050), protocol="paper")
    assert [len(side) for side in (sides.train, sides.validation, sides.test)] == [210, 30, 60]
    assert sides.shared == ["samples", "recordings", "bearings"]
    assert divide(rig(1, 1), hop=100, protocol="paper").shared == ["recordings", "bearings"]


@given(
    protocol=st.sampled_from(["time", "recording", "bearing"]),
    bearings=st.integers(2, 8),
    runs=st.integers(1, 2),
    length=st.integers(40, 300),
    hop=st.integers(1, 30),
    seed=st.integers(0, 99),
)
def test_sides_share_nothing_that_the_protocol_forbids(protocol, bearings, runs, length, hop, seed):
    sides = divide(rig(bearings, runs, length), 20, hop, protocol=protocol, seed=seed)
    for one, other in combinations((sides.train, sides.validation, sides.test), 2):
        assert not samples_of(one) & samples_of(other)
        if key := {"recording": "source", "bearing": "bearing"}.get(protocol):
            assert not {getattr(r, key) for r in one.sources} & {getattr(r, key) for r in other.sources}
    for side in (sides.train, sides.test):
        assert {recording.label for recording in side.sources} == set("abc")
        assert (side.starts + 20).max() <= length


def test_the_time_protocol_tests_on_the_end():
    sides = divide(rig(1, 1), protocol="time")
    assert (sides.train.starts.max(), sides.validation.starts.min(), sides.test.starts.min()) == (
        600,
        700,
        800,
    )


@given(seed=st.integers(0, 99))
def test_a_bearing_recorded_healthy_and_then_faulty_stays_on_one_side(seed):
    faulty = rig(5, 1)
    sides = divide(
        faulty + [replace(r, label="healthy", source=f"new {r.source}") for r in faulty], seed=seed
    )
    assert (sides.protocol, sides.shared) == ("bearing", [])
    assert len({recording.label for recording in sides.test.sources}) == 4


def test_the_seed_alone_decides_the_split():
    first, again, other = (divide(rig(9, 1), seed=seed).test.owners.tolist() for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize(
    ("recordings", "protocol", "message"),
    [
        (rig(1, 3), "bearing", "class 'a' has 1 bearing"),
        (rig(1, 1), "recording", "class 'a' has 1 recording"),
        ([replace(r, bearing=None) for r in rig(2, 1)], "bearing", "a0-0 names none"),
        (rig(1, 1, length=199), None, "a0-0 has 199 samples, too few"),
    ],
)
def test_a_protocol_that_the_data_cannot_give_is_refused(recordings, protocol, message):
    with pytest.raises(DataError, match=message):
        divide(recordings, protocol=protocol)


def test_an_unknown_protocol_is_refused():
    with pytest.raises(ArgumentError, match="got 'random'"):
        divide(rig(2, 1), protocol="random")
