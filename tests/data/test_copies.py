import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import jaxbearing as jb
from jaxbearing.data import copies
from jaxbearing.errors import DataError
from jaxbearing.evaluation.holdout import divide
from jaxbearing.training.preparation import prepare
from tests.toy import Toy

RATE = 12_000
SIGNALS = jb.simulate("outer", duration=1.5).channels


def noise(seed, length=6000):
    return np.random.default_rng(seed).normal(size=length)


def labelled(samples, label="a", **facts):
    return jb.Recording({"x": samples}, RATE, label=label, **facts)


def origins(recordings):
    return copies.origins_of(recordings, [copies.landmarks_of(each, ["x"]) for each in recordings])


@given(
    channel=st.sampled_from(list(SIGNALS)),
    gain=st.sampled_from([1, 9.81, -1e-3, 1e20]),
    offset=st.floats(-100, 100),
    levels=st.sampled_from([100, 1000, 2**15]),
    first=st.integers(0, 9000),
    length=st.integers(3000, 9000),
)
def test_a_rounded_rescaled_and_trimmed_copy_is_found_at_its_lag(
    channel, gain, offset, levels, first, length
):
    x = SIGNALS[channel][:12_000].astype(float)
    levels = max(levels, 10_000) if channel == "current" else levels  # The noise must survive the rounding.
    copy = gain * (
        offset + np.round(SIGNALS[channel][first : first + length] * levels / np.ptp(x)).astype(float)
    )
    original, other, found = origins([labelled(x), labelled(noise(0)), labelled(copy)])
    assert (other, found.group) == (None, original.group)
    assert round((found.seconds - original.seconds) * RATE) == first


@pytest.mark.parametrize("channel", SIGNALS)
def test_other_recordings_of_one_bearing_or_tone_are_no_copies(channel):
    simulated = [
        jb.simulate(fault, seed=seed, duration=0.5) for fault in ("healthy", "inner") for seed in range(15)
    ]
    tones = [labelled(np.sin(np.arange(6000) / 5) + 1e-3 * noise(seed), "ab"[seed % 2]) for seed in range(10)]
    dead = [labelled(np.zeros(6000), label) for label in "ab"]
    assert not any(
        origins([labelled(each.channels[channel], each.label) for each in simulated] + tones + dead)
    )


def test_copies_of_different_classes_or_conditions_are_refused():
    with pytest.raises(DataError, match=r"1.wav \(a\) and 2.csv \(b\) hold the same samples"):
        jb.fit(
            Toy(), [labelled(noise(0), source="1.wav"), labelled(noise(0)[99:].round(2), "b", source="2.csv")]
        )
    recordings = [
        labelled(noise(n) * (1 + len(load)), name, condition=load)
        for n, name in enumerate("ab")
        for load in ("0", "10")
    ]
    with pytest.raises(DataError, match="but name different conditions"):
        jb.evaluate(Toy(), recordings, protocol="condition", condition="0")


@pytest.mark.parametrize("protocol", ["bearing", "recording", "time"])
def test_cuts_that_overlap_put_no_sample_in_two_sets(protocol):
    wholes = [noise(seed, 9000) for seed in range(8)]
    cuts = [(whole, first) for whole in range(8) for first in (4000, 0, 6000, 2000)]
    recordings = [
        labelled(wholes[w][first : first + 3000], "ab"[w % 2], bearing=f"{w}-{first}") for w, first in cuts
    ]
    sets = divide(Toy(), *prepare(Toy(), recordings, None), protocol=protocol)
    train, test = (
        {
            (cuts[owner][0], cuts[owner][1] + start + at)
            for owner, start in zip(s.owners, s.starts, strict=True)
            for at in range(32)
        }
        for s in (sets.train, sets.test)
    )
    assert train and test and not train & test
    assert "samples" not in sets.shared
    dealt = divide(Toy(), *prepare(Toy(), recordings, None), protocol="paper")
    assert "samples" in dealt.shared


def test_files_saved_three_times_with_arbitrary_labels_stay_together(tmp_path):
    for bearing in range(30):
        folder = tmp_path / "data" / "ab"[bearing % 2]
        folder.mkdir(parents=True, exist_ok=True)
        x = jb.simulate("healthy", bearing=bearing, duration=0.25).channels["vibration"]
        np.save(folder / f"{bearing}.npy", x)
        np.savetxt(folder / f"{bearing}.csv", x, "%.4f")
        soundfile.write(folder / f"{bearing}.wav", x / np.abs(x).max() / 2, RATE, "PCM_16")
    recordings = jb.load_dataset("files", source=tmp_path / "data", sample_rate=RATE)
    for seed in range(5):
        sets = divide(Toy(), *prepare(Toy(), recordings, None), seed=seed)
        train, test = (
            {each.source.rpartition(".")[0] for each in s.sources} for s in (sets.train, sets.test)
        )
        assert (sets.protocol, len(test), train & test) == ("recording", 6, set())


def test_real_recordings_are_no_copies_of_each_other(recordings_folder):
    paths = [*recordings_folder.glob("cwru/*.mat"), *recordings_folder.glob("hit_sm/*")]
    channels = [samples for path in paths for samples in jb.read(path).channels.values()]
    assert len(channels) > 200
    assert not any(origins([labelled(samples) for samples in channels]))
