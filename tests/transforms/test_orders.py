import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxbearing as jb
from jaxbearing import backend
from jaxbearing.errors import ArgumentError

TIME = np.linspace(0, 1, 6000)


def run_up(first, last):
    return first * TIME + (last - first) * TIME**2 / 2


@given(st.floats(12, 40), st.floats(12, 40), st.floats(0.1, 24), st.floats(0, 1e6))
def test_an_order_comes_out_as_a_steady_tone_from_any_starting_angle(first, last, order, start):
    turns = run_up(first, last)
    even = jb.order_track(np.sin(2 * np.pi * order * turns), start + turns, length=700)
    np.testing.assert_allclose(even[:-10], np.sin(2 * np.pi * order * np.arange(690) / 64), atol=8e-3)


def test_orders_that_would_alias_are_removed():
    turns = run_up(12, 40)
    even = np.asarray(jb.order_track(np.sin(2 * np.pi * 45 * turns), turns, length=700))
    assert np.abs(even[10:-10]).max() < 3e-3


def test_the_signal_s_own_grid_gives_the_signal_back():
    x = np.random.default_rng(0).normal(size=(2, 3, 50)).astype(np.float32)
    turns = np.arange(50) / 8 * np.ones((2, 1, 1))
    np.testing.assert_allclose(jb.order_track(x, turns, per_turn=8), x, atol=1e-6)


def test_float64_angles_keep_their_precision_over_many_turns():
    turns = 1.1 * np.arange(10**5) + 1e-6 * np.arange(10**5) ** 2 / 7
    even = jb.order_track(np.sin(turns / 4), turns, per_turn=1)
    np.testing.assert_allclose(even[:-10], np.sin(np.arange(len(even) - 10) / 4), atol=5e-4)


def test_the_gradient_in_the_angles_is_a_central_difference():
    x, direction = np.random.default_rng(0).normal(size=(2, 2, 40))
    turns = np.outer([1, 1.2], np.linspace(1, 2, 40) ** 2)

    def energy(turns):
        return (jb.order_track(x, turns, per_turn=4, length=11) ** 2).sum()

    with jax.enable_x64(), backend.forms("accelerator"):
        run = jax.jit(jax.value_and_grad(energy), compiler_options=backend.RUNS_ONCE)
        above, below = (run(turns + h * direction)[0] for h in (1e-8, -1e-8))
        assert np.vdot(run(turns)[1], direction) == pytest.approx(float(above - below) / 2e-8, rel=1e-4)


def test_traced_angles_that_fall_or_end_early_give_nan():
    ramp = np.arange(9.0)
    track = jax.jit(jax.vmap(lambda turns: jb.order_track(ramp, turns, per_turn=1, length=7)))
    whole, short, falling = np.asarray(track(jnp.array([ramp, ramp / 2, ramp % 7])))
    np.testing.assert_allclose(whole, ramp[:7], atol=1e-5)
    assert np.isnan(short).tolist() == [False] * 5 + [True] * 2
    assert np.isnan(falling).all()
    with pytest.raises(ArgumentError, match="length must be given"):
        jax.jit(jb.order_track)(ramp, ramp)


@pytest.mark.parametrize(
    ("turns", "settings", "message"),
    [
        (TIME % 0.5, {}, "never fall"),
        (np.append(TIME[:-1], np.inf), {}, "finite"),
        (TIME[1:], {}, "an angle for each sample"),
        (1.0, {}, "an angle for each sample"),
        (1j * TIME, {}, "real numbers"),
        (0 * TIME, {}, "covers 0 turns"),
        (TIME, {"length": 66}, "a length of 65 at 64 per turn, not 66"),
        (TIME, {"per_turn": 0}, "per_turn must be an integer"),
        (1e9 * TIME, {}, "in parts"),
    ],
)
def test_bad_arguments_are_refused(turns, settings, message):
    with pytest.raises(ArgumentError, match=message):
        jb.order_track(TIME, turns, **settings)
