import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.arguments import MAX_SAMPLES, as_integer, as_signal


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64", "float16", jnp.bfloat16, ">f4", "f4"])
@pytest.mark.parametrize("x64", [False, True])
def test_everything_but_double_becomes_float32(dtype, x64):
    with jax.enable_x64(x64):
        np.testing.assert_array_equal(as_signal(np.ones(3, dtype)), np.ones(3, np.float32), strict=True)


def test_double_stays_only_where_enabled():
    assert as_signal([0.5, 1.5]).dtype == np.float32
    with jax.enable_x64(True):
        assert as_signal([0.5, 1.5]).dtype == np.float64


def test_large_integers_do_not_wrap():
    assert as_signal(np.array([2**40]))[0] == 2.0**40


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.ones(3, complex), "real numbers, got dtype complex128"),
        (["1", "2"], "real numbers"),
        (None, "real numbers"),
        (1.0, r"got shape \(\)"),
        (np.ones((3, 0)), r"got shape \(3, 0\)"),
        ([[1, 2], [3]], "equal length"),
        (np.broadcast_to(0, MAX_SAMPLES + 1), f"1 to {MAX_SAMPLES} samples"),
        (np.array([1.0, 1e300]), "too large for float32"),
        (np.ma.masked_greater([1.0, 99.0], 9), "masked"),
    ],
)
def test_unfit_signals_are_refused(x, message):
    with pytest.raises(ArgumentError, match=message):
        as_signal(x)


@pytest.mark.parametrize("make", [int, np.int16, np.array, jnp.array])
def test_integers_of_any_kind_become_python_integers(make):
    assert repr(as_integer("size", make(3), 1, 3)) == "3"


@pytest.mark.parametrize("value", [0, 4, 2.0, True, "2", None, np.ones((9, 9), int)])
def test_other_values_get_one_line(value):
    with pytest.raises(ArgumentError, match=r"^size must be an integer from 1 to 3, got [^\n]+$"):
        as_integer("size", value, 1, 3)


def test_a_traced_size_is_refused():
    with pytest.raises(ArgumentError, match="static_argnames"):
        jax.jit(lambda size: as_integer("size", size, 1, 3))(2)


def test_transforms_load_no_heavy_library():
    code = "import sys, jaxbearing as jb; jb.ssa, jb.stft; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "jax" in loaded
    assert not {"flax", "orbax", "tensorflow_datasets", "matplotlib", "sklearn"} & set(loaded)
