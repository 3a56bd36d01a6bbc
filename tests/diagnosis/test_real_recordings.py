"""These guard the verdict on real recordings. `experiments.diagnosis_check` measures it."""

import numpy as np
import pytest

from experiments.diagnosis_check import UESTC_BEARING, drifting
from jaxbearing import Recording, diagnose, read
from jaxbearing.bearings import CATALOGUE, FAULT_TYPES
from jaxbearing.data.readers import pick_channels


@pytest.mark.parametrize(
    ("file", "channel", "rate", "rpm", "bearing", "verdict"),
    [
        ("cwru/105.mat", "DE", None, 1710, "6205", "inner"),
        ("cwru/130.mat", "DE", None, 1797 * 1.06, "6205", "outer"),
        ("cwru/209.mat", "DE", None, 1797, "6205", "inner"),
        ("cwru/234.mat", "DE", None, 1797, "6205", "outer"),
        ("cwru/222.mat", "DE", None, 1797, "6205", "ball"),
        ("cwru/223.mat", "DE", None, 1772, "6205", "ball"),
        ("cwru/105.mat", "DE", None, 1797 * 1.15, "6205", "inconclusive"),
        ("cwru/187.mat", "DE", None, 1750, "6205", "inconclusive"),
        ("cwru/270.mat", "FE", None, 1797, "6203", "inner"),
        ("cwru/97.mat", "DE", None, 1797, "6205", "none"),
        ("cwru/97.mat", "FE", None, 1797, "6203", "none"),
        ("hit_sm/IR2_900.mat", None, 51_200, 900, "6205", "inner"),
        ("hit_sm/OR2_900.mat", None, 51_200, 900, "6205", "outer"),
        ("hit_sm/Normal_900.mat", None, 51_200, 900, "6205", "none"),
        ("mfpt/InnerRaceFault_vload_1.mat", None, None, 1500, "mfpt", "inner"),
        ("mfpt/OuterRaceFault_vload_1.mat", None, None, 1500, "mfpt", "outer"),
        ("ims2/2004.02.12.17.12.39", "1", 20_480, 2000, "za-2115", "none"),  # snapshot 41
        ("ims2/2004.02.16.07.52.39", "1", 20_480, 2000, "za-2115", "outer"),  # snapshot 561
        ("uestc/N_800_1.mat", None, 20_000, 800, UESTC_BEARING, "none"),
        ("uestc/O_800_1.mat", None, 20_000, 800, UESTC_BEARING, "outer"),
        ("uestc/O_1400_1.mat", None, 20_000, 1400, UESTC_BEARING, "outer"),
        ("paderborn/D02.mat", None, 64_000, 1500 * 1.02, "6203", "outer"),
        ("paderborn/D08.mat", None, 64_000, 1500, "6203", "inner"),
    ],
)
def test_known_bearings(recordings_folder, file, channel, rate, rpm, bearing, verdict):
    if not (recordings_folder / file).parent.exists():
        pytest.skip(f"the recordings lack {file}")
    recording = pick_channels(read(recordings_folder / file, sample_rate=rate), [channel] if channel else [])
    (result,) = diagnose(recording, rpm=rpm, bearing=bearing).values()
    assert result.verdict == verdict
    assert len(result.faults) <= 1


def test_a_real_fault_that_is_made_to_drift_by_8_percent(recordings_folder):
    recording = drifting(read(recordings_folder / "cwru/169.mat", channels=["DE"]), 0.08)
    result = diagnose(recording, bearing="6205")["DE"]
    assert result.verdict == "inner"
    assert result.rpm_range == pytest.approx((1797 * 0.96, 1797 * 1.04), rel=0.004)


def test_the_hum_of_a_stopped_machine_is_no_fault(recordings_folder):
    stopped = read(recordings_folder / "ims/2004.02.19.06.22.39", sample_rate=20_000)
    assert all(
        "silent" in result.reason for result in diagnose(stopped, rpm=2000, bearing="za-2115").values()
    )
    # With its few levels blurred, the hum itself must be recognised. The rounded rate puts it at 58.6 Hz.
    x = stopped.channels["2"] + np.random.default_rng(0).normal(0, 1e-5, 20_480)
    for order in CATALOGUE["6205"].orders[:3]:
        for hz in (58.6, 68.5, 117.2, 234.4):
            result = diagnose(Recording({"x": x}, 20_000), rpm=60 * hz / order, bearing="6205")["x"]
            assert result.verdict not in FAULT_TYPES


def test_a_stopped_machine_without_hum_is_no_fault(recordings_folder):
    stopped = read(recordings_folder / "sqv/IF_1/REC3603_ch2.txt")
    for rpm in (540, 1140, 1740, 3000):
        assert diagnose(stopped, rpm=rpm, bearing="6203")["vibration"].verdict not in FAULT_TYPES
