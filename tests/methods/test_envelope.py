from dataclasses import replace

import jax
import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing.bearings import FAULT_TYPES, Geometry
from jaxbearing.errors import ArgumentError, DataError
from jaxbearing.methods import evidence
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
    assert adapted.adapted_to(recordings[::-1]).window == window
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


@pytest.fixture(scope="module", params=["class", "faults"])
def lineless_ball(request):
    """As in CWRU's data, the ball faults show no line and outnumber the healthy recordings."""
    quiet = [
        replace(recording("healthy", turns=60, bearing=k), label="ball", faults=("ball",)) for k in (1, 2, 3)
    ]
    trained_on = [recording(fault, turns=60) for fault in ("healthy", "inner", "outer")] + quiet
    return jb.fit(Envelope(target=request.param), trained_on)


def test_a_fault_is_named_by_its_own_line_and_never_by_elimination(lineless_ball):
    for fault in ("healthy", "inner", "outer"):
        assert lineless_ball.predict(recording(fault, bearing=9)).label == fault


@pytest.mark.parametrize(("fault", "speed"), [("inner", 0.95), ("outer", 0.95), ("outer", 1.06), ("cage", 1)])
def test_lines_that_fit_no_fault_of_the_model_at_the_given_speed_are_unfamiliar(lineless_ball, fault, speed):
    prediction = lineless_ball.predict(replace(recording(fault, bearing=9), rpm=1800 * speed))
    assert (prediction.label, prediction.unfamiliar) == ("unfamiliar", evidence.UNEXPLAINED)


def test_a_model_without_a_healthy_class_names_no_fault_where_there_is_no_line():
    output = jb.Output(np.float32([[5, 0]]), None)
    quiet = np.float32([[[2, 4]] * (evidence.OTHER_SHAFT + 1)])
    answer = evidence.with_evidence(output, quiet, (("ball",), ("inner",)), "class")
    assert answer.unfamiliar[evidence.NO_EVIDENCE].all()
    assert answer.logits[0, 0] == answer.logits[0, 1]


def test_a_label_tells_its_faults_where_the_recording_does_not():
    meanings = {
        "Normal_0": (),
        "N": (),
        "no fault": (),
        "IR007": ("inner",),
        "OuterRaceFault": ("outer",),
        "OR014@6": ("outer",),
        "B021": ("ball",),
        "inner and outer": ("inner", "outer"),
        "normal ball bearing": (),
        "pump B": None,
        "lack of grease": None,
        "not ok": None,
    }
    recordings = [jb.Recording({}, label=label) for label in meanings]
    assert evidence.class_faults("class", recordings) == tuple(meanings.values())


def test_a_model_of_cwru_s_classes_is_never_wrong_on_other_machines_or_at_a_wrong_speed(recordings_folder):
    def read(name, rpm, geometry=MACHINES[0][2], rate=None, label=None):
        file = jb.read(recordings_folder / name, sample_rate=rate)
        channels = {"x": next(iter(file.channels.values()))}
        return jb.Recording(channels, file.sample_rate, rpm=rpm, geometry=geometry, label=label)

    classes = {97: "normal", 105: "inner", 118: "ball", 130: "outer", 185: "ball", 222: "ball"}
    model = jb.fit(Envelope(), [read(f"cwru/{k}.mat", 1797, label=name) for k, name in classes.items()])
    for name, label in (("Normal", "normal"), ("IR2", "inner"), ("OR5", "outer")):
        assert model.predict(read(f"hit_sm/{name}_900.mat", 900, rate=51_200)).label == label
    quiet = read("paderborn/D00.mat", 900, Geometry(8, 6.75, 28.55), 64_000)
    assert model.predict(quiet).label in ("normal", "unfamiliar")
    for number in (105, 130, 169, 209, 234):
        assert model.predict(read(f"cwru/{number}.mat", 0.95 * 1797)).label == "unfamiliar"
