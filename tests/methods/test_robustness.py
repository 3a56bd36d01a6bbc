"""What the default presets add, so that they survive noise, another load or a failed sensor."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy import signal

import jaxbearing as jb
from jaxbearing.methods import MFFD, MTSFFM
from jaxbearing.transforms import augmentation

WINDOWS = np.random.default_rng(0).standard_normal((1000, 2, 256), "f")
KEY = jax.random.key(0)


def features(method, windows):
    ones = np.ones(len(windows), "f")
    context = jb.Context(12e3 * ones, 1800 * ones, np.outer(ones, [5.4, 3.6, 4.7, 0.4]).astype("f"))
    return jax.jit(method.features)(windows, context)


def test_noise_reaches_its_share_of_the_windows_at_its_levels():
    added = np.asarray(augmentation.with_noise(WINDOWS, KEY, db=(0, 10), share=0.25)) - WINDOWS
    touched = added.any(axis=(1, 2))
    assert touched.mean() == pytest.approx(0.25, abs=0.04)
    decibels = 10 * np.log10(WINDOWS[touched].var(axis=-1) / added[touched].var(axis=-1))
    np.testing.assert_allclose(np.quantile(decibels, [0.1, 0.5, 0.9]), [1, 5, 9], atol=0.6)


def test_low_frequency_noise_is_hum_or_falls_with_frequency_at_its_level():
    windows = WINDOWS.reshape(250, 1, 2048)
    noise = np.asarray(augmentation.low_frequency_noise(windows, KEY, db=(0, 0), share=0.8))[:, 0]
    noise = noise[noise.any(axis=1)]
    assert len(noise) == pytest.approx(200, abs=20)
    assert np.median(noise.var(axis=1)) == pytest.approx(1, abs=0.15)
    power = signal.welch(noise, nperseg=256)[1]
    slopes = np.log2(power[:, 32:64].mean(axis=1) / power[:, 64:128].mean(axis=1))
    is_hum = power[:, 32:].sum(axis=1) < 1e-6 * power.sum(axis=1)
    assert is_hum.mean() == pytest.approx(augmentation.HUM_SHARE, abs=0.08)
    np.testing.assert_allclose(
        np.quantile(slopes[~is_hum], [0.05, 0.95]), augmentation.NOISE_SLOPES, atol=0.3
    )


def test_the_supply_tone_of_a_current_is_removed_and_other_signals_are_left_alone():
    channels = jb.simulate("outer", duration=2048 / 12_000).channels
    rumble = signal.lfilter(*signal.butter(4, 0.02), WINDOWS.ravel()[:2048])  # fills SSA's leading pair too
    windows = np.float32([[channels["current"], channels["vibration"], rumble, np.zeros(2048)]])
    windows -= windows.mean(axis=-1, keepdims=True)
    current, *others = np.asarray(jax.jit(MFFD(ssa_rank=32).denoise)(windows))[0]
    np.testing.assert_allclose(others, windows[0, 1:], atol=1e-6)
    assert current.std() == pytest.approx(windows[0, 0].std(), rel=1e-3)
    power = np.abs(np.fft.rfft(current)) ** 2
    assert power[7:11].sum() < 0.1 * power.sum()  # 50 Hz, which had nearly all of it

    pairs = np.repeat(windows[:, 1::-1], 8, axis=0)
    vibration, current = np.swapaxes(jax.jit(MFFD(failures=0).augment)(pairs, KEY) != pairs, 0, 1)
    assert vibration.any(axis=1).all()
    assert not current.any()


def test_mffd_s_ssa_removes_white_noise_but_not_impacts():
    time, noise = np.arange(2048), WINDOWS.ravel()[:2048]
    tone = 2 * np.sin(0.7 * time)
    with_impacts = tone + noise + 8 * (time % 100 == 0)
    denoised, whole = jax.jit(MFFD().denoise)(np.float32([tone + noise, with_impacts]))
    assert np.std(denoised - tone) < 0.3
    np.testing.assert_array_equal(whole, np.float32(with_impacts))


@pytest.mark.parametrize("mffd", [MFFD(), MFFD.paper()], ids=["default", "paper"])
def test_the_image_baselines_see_mffd_s_own_image(mffd):
    mffd = replace(mffd, window=256, branches=("image",))
    baseline = jb.methods.ShuffleNetV2().with_preprocessing_of(mffd)
    windows = (WINDOWS[:2, :1] + np.sin(np.arange(256))).astype("f")
    np.testing.assert_allclose(
        features(baseline, windows)["image"], features(mffd, windows)["image"], atol=1e-4
    )
    assert jb.methods.ShuffleNetV2() == jb.methods.ShuffleNetV2().with_preprocessing_of(MFFD())


def test_a_failure_takes_one_sensor_and_leaves_the_other():
    after = np.asarray(augmentation.with_failures(WINDOWS, KEY, share=0.4))
    changed, level = (after != WINDOWS).any(axis=-1), after.std(axis=-1)
    assert not changed.all(axis=1).any()
    np.testing.assert_allclose(changed.mean(axis=0), 0.2, atol=0.04)
    assert np.all((level[changed] == 0) | (level[changed] > 4))
    assert np.mean(level[changed] == 0) == pytest.approx(0.5, abs=0.08)


def test_the_equaliser_changes_each_band_s_gain_and_no_phase():
    gains = np.fft.rfft(augmentation.equalised(WINDOWS, KEY, db=5)) / np.fft.rfft(WINDOWS)
    assert np.median(np.abs(np.angle(gains))) < 1e-5
    decibels = 20 * np.log10(np.abs(gains))
    assert decibels[..., -1].std() == pytest.approx(5, rel=0.1)
    assert abs(np.corrcoef(decibels[:, 0, 1], decibels[:, 0, -1])[0, 1]) < 0.1


def test_mffd_s_features_ignore_loudness_and_stay_finite_with_a_dead_sensor():
    windows = WINDOWS[:3].copy()
    windows[1], windows[2, 0] = windows[0] * [[1e3], [1e-3]], 0
    found = features(MFFD(window=256), windows)
    assert found["image"].shape == (3, 29, 17)
    for values in found.values():
        assert np.isfinite(values).all()
        np.testing.assert_allclose(values[1], values[0], atol=2e-2)


def test_mtsf_fm_shows_a_tone_30_db_down_in_its_own_row():
    method, time = MTSFFM(branches=("images",)), np.arange(512)
    strong, weak = (method.omega0 / method.scales[0, row] for row in (5, 25))
    x = signal.get_window("hann", 512) * (np.sin(strong * time) + 10**-1.5 * np.sin(weak * time))
    column = features(method, x[None, None].astype("f"))["images"][0, 16].reshape(32, 2)[:, 0]
    assert (column.argmax(), 15 + column[15:].argmax()) == (5, 25)
    # A wavelet's gain grows with the root of its scale.
    decibels = -30 + 10 * np.log10(strong / weak)
    assert column[25] == pytest.approx(1 + 1.5 * decibels / method.image_db, abs=0.01)


def test_the_envelope_joins_the_decision_fusion_and_then_needs_the_rpm():
    method = MFFD(
        branches=("series", "envelope"),
        ssa_rank=None,
        series_widths=(4,) * 6,
        recipe=jb.Recipe(epochs=1, draws=1, min_windows=0),
    )
    recordings = [jb.simulate(fault) for fault in ("healthy", "outer")]
    result = jb.evaluate(method, recordings)
    assert set(result.branch_scores) == set(result.history[0].weights) == {"envelope", "series"}
    with pytest.raises(jb.JaxbearingError, match="needs the rpm"):
        result.model.predict(jb.Recording(recordings[0].channels, 12_000))
