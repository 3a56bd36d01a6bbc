import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from scipy import special

from jaxbearing.layers.pooling import moving_average
from jaxbearing.models.cnn1d import CNN1D, POOL
from jaxbearing.models.fusion import DecisionFusion
from jaxbearing.models.vgg import VGG

# kind, kernel, stride, output
TABLE_1 = [
    ("conv", 32, 1, (2048, 32)), ("conv", 1, 1, (2048, 32)), ("pool", 32, 1, (2048, 32)),
    ("conv", 16, 2, (1024, 32)), ("conv", 1, 1, (1024, 32)), ("pool", 32, 1, (1024, 32)),
    ("conv", 9, 2, (512, 64)), ("conv", 1, 1, (512, 64)), ("pool", 32, 1, (512, 64)),
    ("conv", 6, 2, (256, 64)), ("conv", 1, 1, (256, 64)), ("pool", 32, 1, (256, 64)),
    ("conv", 3, 4, (64, 128)), ("conv", 1, 1, (64, 128)), ("pool", 32, 1, (64, 128)),
    ("conv", 3, 4, (16, 128)),
]  # fmt: skip


def test_the_1dcnn_runs_every_row_of_table_1(monkeypatch):
    rows, call = [], nnx.Conv.__call__

    def conv(self, x, *options):
        y = call(self, x, *options)
        rows.append(("conv", *self.kernel_size, self.strides, y.shape[1:]))
        return y

    def pool(x, size):
        y = moving_average(x, size)
        rows.append(("pool", POOL, 1, y.shape[1:]))
        return y

    monkeypatch.setattr(nnx.Conv, "__call__", conv)
    monkeypatch.setattr("jaxbearing.models.cnn1d.moving_average", pool)
    embedding = jax.eval_shape(lambda: CNN1D(rngs=nnx.Rngs(0))(jnp.zeros((3, 2048, 1))))
    assert rows == TABLE_1
    assert embedding.shape == (3, 128)


def test_vgg_has_vgg_16_s_convolutions():
    network = nnx.eval_shape(lambda: VGG((224, 224, 3), rngs=nnx.Rngs(0)))
    assert sum(leaf.size for leaf in jax.tree.leaves(nnx.state(network, nnx.Param))) == 14_714_688
    assert network.width == 7 * 7 * 512


class Identity(nnx.Module):
    width = 4

    def __call__(self, x):
        return x


@pytest.mark.parametrize("exclusive", [True, False])
def test_decision_fusion_is_the_weighted_mean_of_the_probabilities(exclusive):
    fusion = DecisionFusion({"a": Identity(), "b": Identity()}, 3, exclusive=exclusive, rngs=nnx.Rngs(0))
    features = dict(zip("ab", 3 * jax.random.normal(jax.random.key(0), (2, 5, 4)), strict=True))
    assert fusion(features).weights["a"].tolist() == [0.5] * 5

    fusion.weight_logits[...] = jnp.log(jnp.array([0.8, 0.2]))
    output = fusion(features)
    probabilities = (lambda logits: special.softmax(logits, axis=-1)) if exclusive else special.expit
    expected = 0.8 * probabilities(output.branches["a"]) + 0.2 * probabilities(output.branches["b"])
    np.testing.assert_allclose(probabilities(output.logits), expected, atol=1e-6)
