from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxbearing as jb
from jaxbearing.bearings import CATALOGUE, FAULT_TYPES
from jaxbearing.errors import ArgumentError, DataError
from jaxbearing.evaluation import unseen_splits
from jaxbearing.evaluation.unseen_splits import Benchmark

GEOMETRIES = {"DE": CATALOGUE["6205"], "FE": CATALOGUE["6203"]}
SENSORS = {"DE": np.zeros(2), "FE": np.ones(2), "BA": np.full(2, 2)}


def cwru_files(sensors=SENSORS):
    return [
        jb.Recording(sensors, faults=(fault,), bearing=f"{end}-{fault}-{mils:03}", geometry=GEOMETRIES[end])
        for end, fault, mils, _ in product(GEOMETRIES, FAULT_TYPES[:3], (7, 14, 21), range(4))
    ]


CWRU = Benchmark.by_end(cwru_files())


def side(benchmark, chosen):
    return [signal.recording for signal, kept in zip(benchmark.signals, chosen, strict=True) if kept]


def test_a_cwru_signal_has_the_fault_and_geometry_of_the_bearing_under_its_sensor():
    assert len(CWRU.signals) == 144
    for recording, owner, _ in CWRU.signals:
        sensor = list(SENSORS)[int(recording.channels["vibration"][0])]
        assert recording.geometry == GEOMETRIES[sensor]
        assert recording.faults == ((owner.split("-")[1],) if owner.startswith(sensor) else ())
    with pytest.raises(DataError, match="lacks the FE sensor"):
        Benchmark.by_end(cwru_files({"DE": SENSORS["DE"]}))


@given(seed=st.integers(0, 2**31 - 1))
def test_cwru_sides_share_no_bearing_and_no_file(seed):
    one, other = CWRU.splits(2, seed)
    assert one.test_bearings == other.test_bearings
    assert (one.healthy_in_training, other.healthy_in_training) == ("DE", "FE")
    for split in (one, other):
        train, test = side(CWRU, split.train), side(CWRU, split.test)
        assert not {r.bearing for r in train} & {r.bearing for r in test}
        assert not (split.train.reshape(72, 2).any(axis=1) & split.test.reshape(72, 2).any(axis=1)).any()
        assert Counter(r.faults for r in train) == {(): 24, ("inner",): 16, ("outer",): 16, ("ball",): 16}
        assert Counter(r.faults for r in test) == {(): 12, ("inner",): 8, ("outer",): 8, ("ball",): 8}


def test_no_seed_can_score_a_tuning_draw():
    tuning = [split.test_bearings for split in CWRU.tuning_splits()]
    scored = {split.test_bearings for split in CWRU.splits(1448, seed=3)}
    assert (len(set(tuning)), len(scored), len(scored | set(tuning))) == (5, 3**6 - 5, 3**6)
    # The draws that the settings were really chosen on.
    assert [name[-2:] for name in tuning[0]] == ["07", "21", "07", "07", "21", "21"]
    with pytest.raises(ArgumentError, match="--repeats must be from 1 to 1448"):
        CWRU.splits(1449, seed=0)


def test_ottawa_s_healthy_files_follow_their_bearings_at_the_speed_in_the_signal(monkeypatch):
    def recording(number, faults):
        channels = jb.simulate(rpm=1790, bearing=number, duration=5, sample_rate=4000).channels
        return jb.Recording(
            channels, 4000, faults=faults, bearing=str(number), rpm=1775, geometry=GEOMETRIES["FE"]
        )

    files = [recording(n, faults) for n in range(10) for faults in ((), (FAULT_TYPES[n // 5],))]
    monkeypatch.setattr(unseen_splits, "load_dataset", lambda *_, **__: files)
    benchmark = Benchmark.load("ottawa")
    assert [signal.recording.rpm for signal in benchmark.signals] == pytest.approx([1790] * 20, abs=6)
    for split in benchmark.splits(3, seed=0):
        assert (split.train != split.test).all()
        test = side(benchmark, split.test)
        assert Counter(r.faults for r in test) == {(): 4, ("inner",): 2, ("outer",): 2}
        assert {r.bearing for r in test} == set(split.test_bearings)
    with pytest.raises(DataError, match=r"tests 2 outer bearings .* found only 5, 6"):
        Benchmark.by_fault(files[:14])
