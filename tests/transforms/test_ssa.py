import doctest
from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import export
from numpy.lib.stride_tricks import sliding_window_view

import jaxbearing as jb
from jaxbearing import backend
from jaxbearing.errors import ArgumentError
from jaxbearing.transforms import krylov
from jaxbearing.transforms import ssa as ssa_module

# Most tests share this shape, and so one compiled kernel.
TIME, WINDOW, RANK = 509, 40, 6
t = np.arange(TIME)
denoise = partial(jb.ssa, window=WINDOW, rank=RANK)
PROBE = np.random.default_rng(1).normal(size=TIME).astype(np.float32)
gradient = jax.jit(jax.grad(lambda x: denoise(x) @ PROBE))


def reference(x, window, group):
    """The paper's steps for one signal, in float64."""
    u, s, vt = np.linalg.svd(sliding_window_view(np.asarray(x, float), window).T, full_matrices=False)
    kept = [i for i in group if i < len(s)]
    flipped = ((u[:, kept] * s[kept]) @ vt[kept])[::-1]
    return np.array([flipped.diagonal(k).mean() for k in range(1 - window, flipped.shape[1])])


def with_gradient(function, x, weights):
    """The value, and the gradient of its product with `weights`, from one quickly compiled program."""

    def both(x):
        found, pull_back = jax.vjp(function, x)
        return found, pull_back(weights)[0]

    with backend.own_forms():
        return jax.jit(both, compiler_options=backend.RUNS_ONCE)(x)


def error(found, expected):
    return np.linalg.norm(np.asarray(found, float) - expected) / np.linalg.norm(expected)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    ("time", "window", "rank", "solver"),
    [
        (1, 1, 1, "structured"),
        (31, 16, 16, "structured"),
        (47, 24, 1, "structured"),
        (101, 90, 50, "structured"),
        (211, 140, 20, "structured"),
        (101, 70, 5, "svd"),
    ],
)
def test_matches_the_papers_steps(time, window, rank, solver):
    x = noise(2, time)
    found = jb.ssa(x, window=window, rank=rank, solver=solver)
    assert found.dtype == np.float32
    assert error(found, [reference(row, window, range(rank)) for row in x]) < 1e-6


@given(st.integers(0, 2**32), st.integers(0, 5), st.integers(-6, 1), st.integers(-25, 20))
def test_any_tones_at_any_noise_level_and_amplitude(seed, tones, noise_level, amplitude):
    random = np.random.default_rng(seed)
    x = sum(np.sin(random.uniform(0, np.pi) * t) * 10 ** random.uniform(-3, 0) for _ in range(tones))
    x = ((x + 10.0**noise_level * noise(TIME, seed=seed)) * 10.0**amplitude).astype(np.float32)
    assert error(denoise(x), reference(x, WINDOW, range(RANK))) < 1e-6


@pytest.mark.parametrize("strong", [1000 * np.sin(0.05 * t), np.full(TIME, 2000.0)], ids=["tone", "offset"])
def test_the_weak_part_is_right_beside_a_strong_one(strong):
    x = (strong + np.sin(1.1 * t) + 0.5 * noise(TIME)).astype(np.float32)
    assert error(denoise(x) - strong, reference(x, WINDOW, range(RANK)) - strong) < 1e-3


def test_most_components_are_the_signal_less_the_weakest_even_beside_a_strong_part():
    rank, step = WINDOW - RANK, 1e-5 * noise(TIME, seed=2).astype(float)
    strong = np.array([0 * t, 1000 * np.sin(0.05 * t), 0 * t + 2000])
    x = np.float32([*(strong + noise(TIME)), periodic(1, 2, 4), 0 * t])
    found, slopes = with_gradient(partial(jb.ssa, window=WINDOW, rank=rank), x, np.tile(PROBE, (len(x), 1)))
    np.testing.assert_allclose(found[3:], x[3:], atol=1e-6)
    assert np.isfinite(slopes).all()
    for row, kept, slope, part in zip(x, found, slopes, strong, strict=False):
        expected = reference(row, WINDOW, range(rank))
        assert error(np.asarray(kept, float) - part, expected - part) < 1e-4
        change = reference(row + step, WINDOW, range(rank)) - expected
        assert slope @ step == pytest.approx(change @ PROBE, rel=2e-3)


def tones_in_noise(counts):
    return np.stack(
        [sum(2 * np.sin(0.6 * (k + 1) * t) for k in range(n)) + noise(TIME, seed=n) for n in counts]
    ).astype(np.float32)


@pytest.mark.parametrize(
    ("solver", "platform"), [("structured", "cpu"), ("structured", "accelerator"), ("svd", "cpu")]
)
def test_the_automatic_rank_keeps_each_signal_s_own_tones(solver, platform):
    x = tones_in_noise([0, 1, 3])
    with backend.forms(platform):
        found = jb.ssa(x, window=WINDOW, rank="auto", solver=solver)
    assert not found[0].any()
    assert error(found[1], reference(x[1], WINDOW, range(2))) < 1e-5
    assert error(found[2], reference(x[2], WINDOW, range(6))) < 1e-5


def test_the_automatic_rank_rarely_finds_a_signal_in_white_noise_and_keeps_a_clean_one_whole():
    clean = np.float32([np.zeros(TIME), np.ones(TIME), np.sin(0.3 * t) + 1e-3 * np.sin(t)])
    np.testing.assert_allclose(jb.ssa(clean, window=WINDOW, rank="auto"), clean, atol=1e-5)
    found = [jb.ssa(noise(3, TIME, seed=seed), window=WINDOW, rank="auto") for seed in range(100)]
    assert np.any(found, axis=-1).mean() < 0.02


def test_the_automatic_rank_has_the_gradient_of_the_rank_that_it_chose():
    (x,) = tones_in_noise([RANK // 2])
    found = with_gradient(partial(jb.ssa, window=WINDOW, rank="auto"), x, PROBE)[1]
    assert error(found, gradient(x)) < 1e-5


def test_a_share_of_the_energy_keeps_the_fewest_components_that_hold_it():
    x = tones_in_noise([0, 1, 3])
    for found, row in zip(jb.ssa(x, window=WINDOW, rank=0.9), x, strict=True):
        energies = np.linalg.svd(sliding_window_view(row.astype(float), WINDOW), compute_uv=False) ** 2
        count = 1 + np.argmax(np.cumsum(energies) >= 0.9 * energies.sum())
        assert error(found, reference(row, WINDOW, range(count))) < 1e-6


@pytest.mark.parametrize("rank", [1.0, 0.0, -0.5, float("nan"), "Auto", None])
def test_a_rank_that_is_no_count_share_or_auto_is_refused(rank):
    with pytest.raises(ArgumentError, match=r'rank must be .* "auto"'):
        jb.ssa(noise(TIME), window=WINDOW, rank=rank)


@pytest.mark.usefixtures("accelerator_forms")
class TestOnAnAccelerator:
    """The reconstruction is in float32 there, wherever that is accurate."""

    @pytest.mark.parametrize(
        ("time", "window", "rank", "solver"),
        [
            (1, 1, 1, "structured"),
            (31, 16, 9, "structured"),
            (TIME, 255, 3, "structured"),
            (61, 40, 5, "svd"),
        ],
    )
    def test_matches_the_papers_steps_even_beside_an_offset(self, time, window, rank, solver):
        x = noise(2, time) + np.float32([[0], [2000]])
        found = jb.ssa(x, window=window, rank=rank, solver=solver)
        assert found.dtype == np.float32
        assert error(found[0], reference(x[0], window, range(rank))) < 1e-6
        weak = reference(x[1], window, range(rank)) - 2000
        assert error(np.asarray(found[1], float) - 2000, weak) < 2e-3

    @pytest.mark.parametrize(
        "groups", [[[0, 1], [1, *range(3, 30)]], [[i] for i in range(30)]], ids=["few", "many"]
    )
    def test_components_and_their_gradient(self, groups):
        x, step, weights = noise(90), 1e-5 * noise(90, seed=2).astype(float), noise(len(groups), 90)
        found, slope = with_gradient(partial(jb.ssa_components, window=30, groups=groups), x, weights)
        expected, ahead = (np.array([reference(y, 30, group) for group in groups]) for y in (x, x + step))
        assert error(found, expected) < 1e-6
        assert slope @ step == pytest.approx(np.vdot(ahead - expected, weights), 2e-3)

    def test_the_svd_solver_takes_a_few_groups_at_a_time_where_all_would_not_fit(self):
        x = noise(2, 40)
        with backend.memory_budget(24 * 8 * 40 * 5):
            found = jb.ssa_components(x, window=8, groups=range(8), solver="svd")
        assert error(found, [[reference(row, 8, [i]) for i in range(8)] for row in x]) < 1e-6

    def test_iteration_must_repay_its_launches(self, monkeypatch):
        def iterates(signals):
            program = jax.make_jaxpr(partial(jb.ssa, window=640, rank=1))(np.zeros((signals, 1300), "f4"))
            return "cholesky" in str(program)

        assert (iterates(1), iterates(100)) == (False, True)
        monkeypatch.setattr(backend, "LANCZOS_WINDOW", 0)
        monkeypatch.setattr(backend, "ACCELERATOR_LANCZOS_WORK", 0)
        x = noise(300)
        assert error(jb.ssa(x, window=144, rank=2), reference(x, 144, range(2))) < 1e-6


def periodic(*cycles):
    """Tones whose singular values all tie: each fits the window and the columns a whole number of times."""
    return sum(np.cos(2 * np.pi * k * t / 10 + k) for k in cycles)


@pytest.mark.parametrize(
    "x",
    [0 * t, 0 * t + 3, t, (-1) ** t, t == 0, t == TIME - 1, periodic(1), periodic(1, 2, 4)],
    ids=["zero", "constant", "ramp", "alternating", "first", "last", "tone", "three tied tones"],
)
def test_a_signal_of_low_rank_is_kept_and_has_a_finite_gradient(x):
    np.testing.assert_allclose(denoise(x), x, atol=1e-6 * np.abs(x).max())
    assert np.abs(gradient(x.astype(np.float32))).max() < 100


@pytest.mark.parametrize(
    "x",
    [noise(TIME), periodic(1, 2, 4), periodic(1, 2, 4) + 1e-3 * noise(TIME), 2000 + noise(TIME)],
    ids=["noise", "tied", "nearly tied", "offset"],
)
@pytest.mark.parametrize("amplitude", [2.0**-83, 1, 2.0**66])
def test_gradient_matches_finite_differences(x, amplitude):
    x, step = x.astype(np.float32), 1e-5 * noise(TIME, seed=2).astype(float)
    change = reference(x + step, WINDOW, range(RANK)) - reference(x - step, WINDOW, range(RANK))
    assert gradient(np.float32(amplitude) * x) @ step == pytest.approx(change @ PROBE / 2, rel=1e-3)


def test_the_svd_solver_has_the_same_gradient_even_at_ties():
    by_svd = jax.jit(jax.grad(lambda x: denoise(x, solver="svd") @ PROBE))
    for x in (noise(TIME), periodic(1, 2, 4).astype(np.float32)):
        assert error(by_svd(x), gradient(x)) < 1e-5


@pytest.mark.parametrize(
    ("time", "window", "rank"),
    [(15, 8, 2), (15, 8, 0.9), (287, 144, 2)],
    ids=["dense", "by rule", "iteration"],
)
def test_the_second_derivative_matches_finite_differences_where_a_tone_s_two_values_tie(
    time, window, rank, monkeypatch
):
    monkeypatch.setattr(backend, "LANCZOS_WINDOW", 0)
    x, (direction, probe), step = np.float32([0, 1, 0, -1] * time)[:time], noise(2, time), 1e-4

    def loss(along):
        return jb.ssa(x + along * direction, window=window, rank=rank) @ probe

    below, at, above = (
        reference(x + h * direction.astype(float), window, [0, 1]) @ probe for h in (-step, 0, step)
    )
    with backend.own_forms():
        found = jax.jit(jax.hessian(loss), compiler_options=backend.RUNS_ONCE)(0.0)
    assert found == pytest.approx((above - 2 * at + below) / step**2, rel=1e-4)


def test_a_window_that_is_not_finite_spoils_only_itself():
    x = noise(2, 75, TIME)  # more than one chunk
    x[0, 1, 7], x[1, 2, 0] = np.nan, np.inf
    found = np.asarray(jax.vmap(denoise)(x))
    assert np.isnan(found[[0, 1], [1, 2]]).all()
    assert np.isnan(found).sum() == 2 * TIME
    for index in [(0, 0), (0, 2), (1, 74)]:
        assert error(found[index], reference(x[index], WINDOW, range(RANK))) < 1e-6


def test_pmap_export_and_an_empty_batch():
    x = noise(2, TIME)
    expected = [reference(row, WINDOW, range(RANK)) for row in x]
    batch = jax.ShapeDtypeStruct(export.symbolic_shape(f"b, {TIME}"), np.float32)
    exported = export.export(jax.jit(denoise))(batch)
    assert error(export.deserialize(exported.serialize()).call(x), expected) < 1e-6
    assert error(jax.pmap(denoise)(x), expected) < 1e-6
    assert denoise(x[:0]).shape == (0, TIME)
    assert not jax.config.jax_enable_x64


def test_the_svd_solver_exports_with_a_symbolic_batch():
    batch = jax.ShapeDtypeStruct(export.symbolic_shape("b, 256"), np.float32)
    by_svd = jax.jit(partial(jb.ssa, window=9, rank=2, solver="svd"))
    x = noise(1, 256)
    found = export.export(by_svd, platforms=["cpu", "cuda"])(batch).call(x)
    assert error(found, [reference(x[0], 9, range(2))]) < 1e-6


def test_lowers_for_cuda_with_its_gradient():
    step = jax.jit(jax.value_and_grad(lambda x: denoise(x).sum()))
    module = export.export(step, platforms=["cuda"])(noise(300, TIME)).mlir_module()
    assert "cusolver" in module
    assert "lapack" not in module


def test_double_precision_only_for_double_input_where_enabled():
    x = np.random.default_rng(0).normal(size=TIME)
    with jax.enable_x64(True):
        assert error(denoise(x), reference(x, WINDOW, range(RANK))) < 1e-11
        assert jax.eval_shape(denoise, x.astype(np.float32)).dtype == np.float32


def test_a_million_samples_need_far_less_than_a_gigabyte():
    x = (np.sin(0.3 * np.arange(10**6)) + 0.1 * noise(10**6)).astype(np.float32)
    compiled = jax.jit(partial(jb.ssa, window=256, rank=2)).lower(x).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 2e8
    assert error(compiled(x), np.sin(0.3 * np.arange(10**6))) < 0.02


# The iterative solver, on a window short enough for the reference. The periods divide both sides of X.
LONG_WINDOW, n = 240, np.arange(599)
HARMONICS = sum(np.cos(2 * np.pi * k * n / 120 + k) * 0.97**k for k in range(1, 60))
SPECTRA = {
    "noise": noise(599),
    "tied pairs, slowly falling": HARMONICS,
    "six tied": sum(np.cos(np.pi * k * n / 5 + k) for k in (1, 2, 4)) + 0.9 * np.cos(np.pi * n / 20),
    "nearly flat": np.cos(n**2 / 1500 + 0.3 * n) * np.cos((n - 300) / 1000),
    "smooth": np.exp(-np.abs(n - 300) / 3),
    "offset": 2000 + noise(599),
    "one tone": np.sin(0.3 * n),
    "first sample": 1.0 * (n == 0),
    "constant": 0 * n + 3.0,
    "zero": 0.0 * n,
}


@pytest.fixture(scope="module")
def iterated():
    """Maps a signal to its leading components and the gradient of their product with `noise(599)`."""

    def both(x):
        found, pull_back = jax.vjp(partial(jb.ssa, window=LONG_WINDOW, rank=RANK), x)
        return found, pull_back(noise(599))[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "LANCZOS_WINDOW", 0)
        patch.setattr(backend, "ACCELERATOR_LANCZOS_WORK", 0)
        assert krylov.suits(LONG_WINDOW, RANK)
        yield jax.jit(both)


@pytest.mark.parametrize("name", SPECTRA)
def test_iteration_finds_the_leading_components_and_their_gradient(iterated, name):
    x, step = SPECTRA[name].astype(np.float32), 1e-7 * noise(599, seed=2).astype(float)
    found, slope = iterated(x)
    expected = reference(x, LONG_WINDOW, range(RANK))
    np.testing.assert_allclose(found, expected, atol=1e-6 * np.abs(x).max())
    if name in ("one tone", "first sample", "constant", "zero"):  # of lower rank, so without a derivative
        assert np.abs(slope).max() < 100
    else:
        change = reference(x + step, LONG_WINDOW, range(RANK)) - expected
        assert slope @ step == pytest.approx(change @ noise(599), rel=1e-3)


def test_half_of_a_long_signal_as_the_window_exported_for_any_batch():
    tone = np.sin(0.3 * np.arange(20_000))
    batch = jax.ShapeDtypeStruct(export.symbolic_shape("b, 20000"), np.float32)
    exported = export.export(jax.jit(partial(jb.ssa, window=10_000, rank=2)), platforms=["cpu", "cuda"])(
        batch
    )
    assert error(exported.call(np.float32([tone + 0.5 * np.sin(np.arange(20_000))])), [tone]) < 1e-3


def test_real_recordings(recordings_folder):
    from scipy.io import loadmat

    files = sorted((recordings_folder / "cwru").rglob("*.mat"))
    assert files
    for file in files[::4]:
        x = next(v for k, v in loadmat(file).items() if k.endswith("DE_time"))[:TIME, 0].astype(np.float32)
        assert error(denoise(x), reference(x, WINDOW, range(RANK))) < 1e-6


def test_components_of_overlapping_groups_and_their_gradient():
    x, groups = noise(TIME), [[0, 1], [3, 1], [7]]
    split = partial(jb.ssa_components, window=WINDOW, groups=[np.array([0, 1]), (3, 1), 7])
    step = 1e-5 * noise(TIME, seed=2).astype(float)
    found, slope = with_gradient(split, x, noise(3, TIME))
    expected, ahead = (np.array([reference(y, WINDOW, group) for group in groups]) for y in (x, x + step))
    assert error(found, expected) < 1e-6
    assert slope @ step == pytest.approx(np.vdot(ahead - expected, noise(3, TIME)), 1e-3)


def test_all_components_sum_to_the_signal_and_the_surplus_is_zero():
    x = noise(20)
    parts = jb.ssa_components(x, window=15, groups=range(15))
    assert error(parts, [reference(x, 15, [i]) for i in range(15)]) < 1e-6
    assert error(parts.sum(0), x) < 1e-6
    assert not parts[6:].any()


@pytest.mark.usefixtures("each_platform_s_forms")
def test_spectrum_is_the_singular_values():
    x = np.stack([1e20 * noise(60), 2000 + noise(60), 0 * noise(60)])
    expected = np.linalg.svd(sliding_window_view(x.astype(float), 45, -1), compute_uv=False)
    found, slopes = with_gradient(partial(jb.ssa_spectrum, window=45), x, np.ones(expected.shape, "f4"))
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    slopes = np.asarray(slopes, float)
    np.testing.assert_allclose((slopes * x).sum(-1), expected.sum(-1), rtol=1e-4)  # homogeneous of degree 1


@pytest.mark.usefixtures("each_platform_s_forms")
def test_w_correlation_is_the_cosine_between_trajectory_matrices():
    x = np.sin(0.4 * t[:90]) + 0.3 * noise(90)
    matrices = np.array([sliding_window_view(reference(x, 12, [i]), 12).ravel() for i in range(4)])
    matrices /= np.linalg.norm(matrices, axis=1, keepdims=True)
    found = jb.w_correlation(np.stack([x, 1e-25 * x, 0 * x]), window=12, groups=range(4))
    np.testing.assert_allclose(found, [matrices @ matrices.T] * 2 + [np.zeros((4, 4))], atol=1e-5)


@pytest.mark.parametrize("window", [1, 3, 8, 9])
def test_diagonal_average_undoes_hankelize(window):
    x = noise(2, 9)
    matrix = jb.hankelize(x, window=window)
    np.testing.assert_array_equal(matrix, sliding_window_view(x, window, -1).mT)
    np.testing.assert_allclose(jb.diagonal_average(matrix), x, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jb.ssa(t, window=510, rank=1), "window .* 1 to 509 .* got 510"),
        (lambda: jb.ssa(t, window=8, rank=9), "rank .* 1 to 8 .* got 9"),
        (lambda: jb.ssa(t, window=8, rank=1, solver="qr"), "structured, svd, got 'qr'"),
        (lambda: jb.ssa(np.zeros(10**5), window=10**4, rank=500), "10000 is too long for 500 .* most 8192"),
        (lambda: jb.ssa(np.zeros(10**7, "f4"), window=5 * 10**6, rank=1), "too long for 1 "),
        (lambda: jb.ssa_spectrum(np.zeros(10**5), window=8193), "too long for 8193 "),
        (lambda: jb.ssa(np.zeros(10**6), window=256, rank=1, solver="svd"), "use the default solver"),
        (lambda: jb.hankelize(np.zeros(10**5), window=50_000), "shorter window"),
        (lambda: jb.ssa_components(t, window=8, groups=[[0, 8]]), "0 to 7, got 8"),
        (lambda: jb.ssa_components(t, window=8, groups=[[1, 1]]), "distinct"),
        (lambda: jb.ssa_components(t, window=8, groups=[[]]), "distinct"),
        (lambda: jb.w_correlation(t, window=8, groups=3), "such as"),
        (lambda: jax.jit(lambda g: jb.ssa_components(t, window=8, groups=g))([[0]]), "traced"),
        (lambda: jb.diagonal_average(t), r"got \(509,\)"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ArgumentError, match=message):
        call()


def test_docstring_examples():
    outcome = doctest.testmod(ssa_module)
    assert outcome.attempted
    assert not outcome.failed
