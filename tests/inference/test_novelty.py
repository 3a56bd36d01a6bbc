import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing.data.simulator import CLASSES
from jaxbearing.data.windows import Windows, conform
from jaxbearing.inference.novelty import Familiarity, fair_sample
from tfds_builders.cwru.parse import records


def first_channel(recording, gain=1.0):
    lone = jb.Recording({"x": gain * next(iter(recording.channels.values()))}, recording.sample_rate)
    return conform(lone, ["x"], 12_000, 2)


def flagger(recordings, window, transfers=False):
    """Whether most of a recording's last windows are flagged, after training on these."""
    method = jb.methods.MTSFFM()  # for the noise in its recipe
    familiarity = Familiarity.of(method, Windows.cut(recordings, window, window), [1.0])

    def flags(recording):
        samples = Windows.cut([recording], window, window)[-9:].samples().astype(np.float32)
        return np.mean(familiarity.novelty_reasons(samples, transfers=transfers) > 0) > 0.5

    return flags


def rig(bearings, gain=1.0, **options):
    return [
        first_channel(jb.simulate(fault, bearing=bearing, duration=0.6, **options), gain)
        for fault in CLASSES
        for bearing in bearings
    ]


def white(level):
    return jb.Recording({"x": np.random.default_rng(0).normal(0, level, 24_000)}, 12_000)


@pytest.mark.parametrize("window", [512, 2048])
def test_other_simulated_bearings_are_familiar_and_noise_and_another_unit_are_not(window):
    flags = flagger(rig(range(3)), window)
    assert not any(map(flags, rig(range(30, 33), rpm=1650) + rig([33], gain=2)))
    assert all(map(flags, [*map(white, (0.01, 0.1, 1)), *rig([0], gain=9.81), *rig([0], gain=1e-3)]))


def test_a_method_that_transfers_flags_only_silence_and_noise():
    flags = flagger(rig(range(3)), 6000, transfers=True)
    assert not any(map(flags, rig([30], gain=1e4, sample_rate=20_000) + rig([31], gain=1e-5)))
    assert all(map(flags, map(white, (0, 0.1, 100))))


def test_a_silent_stretch_stays_silent_through_resampling():
    samples = np.r_[jb.simulate(sample_rate=12_800).channels["vibration"] + 3, np.zeros(20_000)]
    assert flagger(rig([0]), 2048, transfers=True)(first_channel(jb.Recording({"x": samples}, 12_800)))


@pytest.mark.parametrize("window", [512, 2048])
def test_a_machine_in_the_noise_of_training_is_familiar_and_that_noise_alone_is_not(window):
    flags, (faulty, *_) = flagger(rig(range(3)), window), rig([30])[2:]
    samples = faulty.channels["x"]
    for colour in ("white", "pink", "brown", "hum"):
        noisy = jb.Noise(0, colour).corrupt("x", samples, 12_000, np.random.default_rng(0))
        assert not flags(jb.Recording({"x": noisy}, 12_000)), colour
        assert flags(jb.Recording({"x": noisy - samples}, 12_000)), colour


def test_noise_is_familiar_where_training_had_it():
    assert not flagger([white(0.1), *rig([0])], 2048)(white(0.13))


def test_a_short_recording_is_sampled_beside_a_long_one():
    recordings = [jb.Recording({"x": np.zeros(length)}) for length in (10_000, 6, 5000)]
    assert np.bincount(fair_sample(Windows.cut(recordings, 2, 2), 23).owners).tolist() == [10, 3, 10]


def test_real_machines(recordings_folder):
    def read(pattern, rate=None):
        paths = sorted(recordings_folder.glob(pattern))
        assert paths
        return [first_channel(jb.read(path, sample_rate=rate)) for path in paths]

    def cwru(load):
        wanted = (r for r in records().values() if (r.end, r.load, r.sample_rate) == ("DE", load, 12_000))
        chosen = (r for r in wanted if r.position in ("", "6:00") and r.mils <= 21)
        return [recording for record in chosen for recording in read(f"cwru/{record.number}.mat")]

    unloaded, hit = cwru(0), read("hit_sm/*", 51_200)
    others = read("mfpt/*.mat") + read("paderborn/D0[28].mat", 64_000)
    stopped = read("ims/*", 20_480) + read("sqv/*/*ch2.txt")
    flags, transferring = flagger(unloaded, 2048), flagger(unloaded, 12_000, transfers=True)
    assert not any(map(flags, cwru(3)))
    assert all(map(flags, hit + others + stopped))
    for colour in ("white", "pink", "brown", "hum"):
        rng, noise = np.random.default_rng(0), jb.Noise(0, colour)
        noisy = (noise.corrupt("x", each.channels["x"], 12_000, rng) for each in unloaded)
        assert not any(flags(jb.Recording({"x": x}, 12_000)) for x in noisy)
    assert all(map(flagger(hit, 2048), unloaded + others + stopped))
    assert not any(map(transferring, hit + others))
    assert all(map(transferring, stopped))
