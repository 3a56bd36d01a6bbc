from dataclasses import replace

import jax
import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing.bearings import FAULT_TYPES, Geometry
from jaxbearing.errors import ArgumentError, DataError
from jaxbearing.methods.envelope import Envelope, band_of, envelope_features

MACHINES = [  # rpm, sample rate, geometry
    (1800, 6000, Geometry(9, 0.3126, 1.537)),
    (600, 2000, Geometry(16, 0.331, 2.815, 15.17)),
    (4800, 24_000, Geometry(7, 5.0, 24.0)),
]


def recording(fault, machine=MACHINES[0], turns=30, **options):
    rpm, rate, geometry = machine
    return jb.simulate(
        fault, rpm=rpm, sample_rate=rate, geometry=geometry, duration=turns * 60 / rpm, **options
    )


@jax.jit
def _features(x, *context):
    return envelope_features(x, jb.Context(*context))


def features(recording, gain=1.0, rpm_error=0.0):
    x, rpm = gain * recording.channels["vibration"], recording.rpm * (1 + rpm_error)
    arguments = (x, recording.sample_rate, rpm, recording.geometry.orders)
    return np.asarray(_features(*(np.array([a], "f") for a in arguments)))[0].sum(axis=-1)


@pytest.mark.parametrize("line", range(3), ids=FAULT_TYPES[:3])
def test_features_do_not_depend_on_amplitude_speed_or_geometry(line):
    faulty, healthy = (
        [features(recording(fault, m, turns=100 * m[0] / m[1])) for m in MACHINES]
        for fault in (FAULT_TYPES[line], "healthy")
    )  # 6,000 samples each
    # One threshold serves every machine, and the fault's own line is the strongest on each.
    assert min(each[line] for each in faulty) > 1.3 * np.max(healthy)
    assert [each.argmax() for each in faulty] == [line] * len(MACHINES)

    one = recording(FAULT_TYPES[line])
    np.testing.assert_allclose(features(one, gain=1e-6), faulty[0], atol=0.01)
    np.testing.assert_allclose(features(one, rpm_error=0.015)[line], faulty[0][line], rtol=0.05)


def test_playing_a_signal_faster_changes_no_feature():
    slow = replace(recording("inner"), sample_rate=600.0, rpm=180.0)
    np.testing.assert_allclose(
        features(replace(slow, sample_rate=1200.0, rpm=360.0)), features(slow), atol=0.01
    )


def test_the_band_fits_any_sample_rate():
    context = jb.Context(np.array([600, 12_000, 64_000], "f"), None, None)
    np.testing.assert_allclose(band_of(context, Envelope().band), [[25, 300], [500, 6000], [500, 10_000]])


@pytest.mark.parametrize(("turns", "window"), [(300, 6000), (40, 4000), (6, 1000)])
def test_the_window_is_thirty_turns_or_what_the_recordings_allow(turns, window):
    recordings = [
        recording("inner", turns=turns),
        recording("outer", (3600, 48_000, MACHINES[0][2]), 2 * turns),
    ]
    adapted = Envelope().adapted_to(recordings)
    assert (adapted.window, adapted.hop) == (window, window // 2)
    assert adapted.adapted_to(recordings[1:]) == adapted
    assert Envelope(window=512).adapted_to(recordings).window == 512


def test_unfit_recordings_and_settings_are_refused():
    with pytest.raises(DataError, match=r"lasts 0\.1 s, too short .* needs 0\.167 s"):
        jb.fit(Envelope(), [recording("inner", turns=3), recording("outer")])
    with pytest.raises(DataError, match="needs the rpm"):
        jb.fit(Envelope(), [replace(recording(fault, turns=60), rpm=None) for fault in ("inner", "outer")])
    for change in ({"turns": 1}, {"band": (900, 800)}, {"tolerance": 0.5}):
        with pytest.raises(ArgumentError, match=f"^{next(iter(change))} must be"):
            Envelope(**change)


def test_a_model_names_the_fault_on_another_machine_and_exports(tmp_path):
    classes = ("healthy", *FAULT_TYPES[:3])
    taught = [recording(fault, turns=60) for fault in classes]  # two seconds of each
    model = jb.fit(Envelope(), taught)
    other = (1500, 6000, Geometry(12, 6.0, 40.0))
    new = [recording(fault, other, turns=25, bearing=7) for fault in classes]
    predictions = [model.predict(each) for each in new]
    assert min(p.probabilities[name] for p, name in zip(predictions, classes, strict=True)) > 0.8

    model.export(tmp_path / "model.jax")
    exported = jax.export.deserialize(bytearray((tmp_path / "model.jax").read_bytes()))
    windows = np.stack([each.channels["vibration"][None] for each in new])
    probabilities = exported.call(windows, np.full(4, 1500, "f"), np.array([other[2].orders] * 4, "f"))
    np.testing.assert_allclose(probabilities, [p.window_probabilities[0] for p in predictions], atol=1e-3)
