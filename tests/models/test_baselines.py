import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from scipy import special

import jaxbearing as jb
from jaxbearing.layers.initialisation import HE, draw_kernels
from jaxbearing.models.baselines import lenet, shufflenet, transformer, wdcnn
from jaxbearing.models.baselines.lstm import LSTM


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def parameter_count(build):
    return sum(leaf.size for leaf in jax.tree.leaves(nnx.state(nnx.eval_shape(build), nnx.Param)))


def with_random_weights(build):
    graph, state = nnx.split(nnx.eval_shape(build))
    return nnx.merge(graph, jax.tree.map(lambda leaf: 0.4 * normal(*leaf.shape), state))


@pytest.mark.parametrize(
    ("name", "body", "per_class"),
    [
        ("ResNet34", 21_284_672, 513),
        ("EfficientNetB0", 4_007_548, 1281),
        ("MobileNetV3Small", 1_517_856, 1025),
        ("MobileNetV3Large", 4_202_032, 1281),
        ("ShuffleNetV2", 1_253_604, 1025),
    ],
)
def test_parameter_counts_are_torchvision_s(name, body, per_class):
    method = getattr(jb.methods, name)(by_frequency=False)
    assert (
        parameter_count(lambda: method.network({"image": (32, 63, 3)}, 7, nnx.Rngs(0)))
        == body + 7 * per_class
    )


def test_lenet_on_a_digit_has_its_usual_size():
    assert parameter_count(lambda: lenet.lenet5(28, 28, 1, rngs=nnx.Rngs(0))) + 85 * 10 == 61_706


@pytest.mark.parametrize(("length", "last_map"), [(2048, 3 * 64), (wdcnn.SHORTEST, 64)])
def test_wdcnn_s_last_map_is_the_paper_s(length, last_map):
    def run(x):
        return nnx.Sequential(*wdcnn.wdcnn(length, 1, rngs=nnx.Rngs(0)).layers[:-3])(x)

    assert jax.eval_shape(run, normal(2, length, 1)).shape == (2, last_map)


def test_a_shuffle_unit_passes_its_first_half_to_the_even_channels():
    unit, x = with_random_weights(lambda: shufflenet.ShuffleUnit(6, 6, rngs=nnx.Rngs(0))), normal(2, 2, 2, 6)
    np.testing.assert_array_equal(nnx.jit(lambda unit: unit(jnp.asarray(x)))(unit)[..., ::2], x[..., :3])


def test_lstm_equals_the_equations_in_numpy():
    network, x = with_random_weights(lambda: LSTM(3, 4, rngs=nnx.Rngs(0))), normal(2, 5, 3)
    output, cell, outputs = np.zeros((2, 4)), 0, []
    for frame in x.swapaxes(0, 1):
        drive = frame @ network.from_input.kernel[...] + network.from_input.bias[...]
        i, f, g, o = np.split(drive + output @ network.from_state.kernel[...], 4, axis=1)
        cell = special.expit(f) * cell + special.expit(i) * np.tanh(g)
        outputs.append(output := special.expit(o) * np.tanh(cell))
    with jax.default_matmul_precision("highest"):
        got = nnx.jit(lambda network: network(jnp.asarray(x)))(network)
    np.testing.assert_allclose(got, np.mean(outputs, axis=0), atol=1e-5)


def test_attention_equals_the_equation_in_numpy():
    x, heads = normal(1, 5, 24), []
    for q, k, v in zip(*(np.split(part, 4, axis=1) for part in np.split(x[0], 3, axis=1)), strict=True):
        heads.append(special.softmax(q @ k.T / np.sqrt(2), axis=1) @ v)
    with jax.default_matmul_precision("highest"):
        np.testing.assert_allclose(jax.jit(transformer.attend)(x)[0], np.hstack(heads), atol=1e-5)


def test_kernels_from_one_draw_have_he_s_variance_and_are_independent():
    @jax.jit
    def kernels():
        rngs = nnx.Rngs(0)
        network = nnx.Sequential(nnx.Conv(20, 50, (3, 3), rngs=rngs), nnx.Linear(50, 180, rngs=rngs))
        draw_kernels(network, HE, rngs)
        return [layer.kernel[...].ravel() for layer in network.layers]

    first, second = map(np.asarray, kernels())
    np.testing.assert_allclose([first.var() * 180, second.var() * 50], 2, rtol=0.05)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05
