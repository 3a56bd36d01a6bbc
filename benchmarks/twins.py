"""The networks in PyTorch, channels-last, built from a Flax network so that the weights agree."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import torch
from flax import nnx
from torch import Tensor, nn
from torch.nn import functional

from jaxbearing.layers import convolution, normalisation
from jaxbearing.layers.gnconv import GnBlock, GnConv
from jaxbearing.layers.pooling import max_pool, overlapping_max_pool
from jaxbearing.models import cnn1d
from jaxbearing.models.baselines import blocks, lstm, shufflenet, transformer
from jaxbearing.models.by_frequency import BandRGCNN, BandVGG, FrequencyRows
from jaxbearing.models.fusion import DecisionFusion, FeatureFusion
from jaxbearing.models.rgcnn import RGCNN
from jaxbearing.models.statistics_cnn import StatisticsCNN
from jaxbearing.models.vgg import VGG

# Every map is [batch, channel, height, width] in channels-last memory; a series has height 1.


def parameter(value: Any) -> nn.Parameter:
    return nn.Parameter(torch.tensor(np.array(value[...])))


def to_map(x: Tensor) -> Tensor:
    return (x if x.ndim == 4 else x[:, None]).permute(0, 3, 1, 2)


def flatten(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).flatten(1)


class Conv(nn.Module):
    def __init__(self, conv: Any) -> None:
        super().__init__()
        kernel = torch.tensor(np.array(conv.kernel[...]))
        kernel = (kernel if kernel.ndim == 4 else kernel[None]).permute(3, 2, 0, 1)
        self.weight = nn.Parameter(kernel.contiguous(memory_format=torch.channels_last))
        self.bias = parameter(conv.bias) if conv.use_bias else None
        self.strides = (conv.strides if conv.kernel.ndim == 4 else 1, conv.strides)
        self.same, self.groups = conv.padding == "SAME", conv.feature_group_count
        even = conv.padding if isinstance(conv.padding, int) else 0
        self.padding = (even if conv.kernel.ndim == 4 else 0, even)

    def forward(self, x: Tensor) -> Tensor:
        sides = zip(x.shape[2:], self.weight.shape[2:], self.strides, self.padding, strict=True)
        tall, wide = (max(0, (n - 1) // s * s + k - n) if self.same else 2 * p for n, k, s, p in sides)
        if tall % 2 or wide % 2:  # PyTorch pads evenly only
            x = functional.pad(x, (0, wide % 2, 0, tall % 2))
        return functional.conv2d(
            x, self.weight, self.bias, self.strides, (tall // 2, wide // 2), 1, self.groups
        )


class LayerNorm(nn.Module):
    def __init__(self, norm: nnx.LayerNorm) -> None:
        super().__init__()
        self.scale, self.bias, self.epsilon = parameter(norm.scale), parameter(norm.bias), norm.epsilon

    def forward(self, x: Tensor) -> Tensor:
        axis = 1 if x.ndim == 4 else -1
        y = functional.layer_norm(x.movedim(axis, -1), self.scale.shape, self.scale, self.bias, self.epsilon)
        return y.movedim(-1, axis)


class BatchNorm(nn.BatchNorm2d):
    def __init__(self, norm: nnx.BatchNorm) -> None:
        super().__init__(norm.num_features, norm.epsilon, 1 - norm.momentum)
        self.weight, self.bias = parameter(norm.scale), parameter(norm.bias)
        self.running_mean, self.running_var = parameter(norm.mean).data, parameter(norm.var).data

    def _check_input_dim(self, input: Tensor) -> None:
        """An embedding is welcome too."""


def linear(layer: nnx.Linear) -> nn.Module:
    module = nn.Linear(layer.in_features, layer.out_features, layer.use_bias)
    module.weight = parameter(np.ascontiguousarray(layer.kernel[...].T))
    if layer.use_bias:
        module.bias = parameter(layer.bias)
    return module


class Stage(nn.Module):
    def __init__(self, stage: cnn1d.Stage) -> None:
        super().__init__()
        self.conv, self.norm = twin(stage.conv), twin(stage.norm)
        self.pointwise = None if stage.pointwise is None else twin(stage.pointwise)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.conv(x)).relu_()
        if self.pointwise is None:
            return x
        x = self.pointwise(x).relu_()
        return functional.avg_pool2d(x, (1, cnn1d.POOL), 1, (0, cnn1d.POOL // 2))[..., 1:]


class Gated(nn.Module):
    def __init__(self, conv: GnConv) -> None:
        super().__init__()
        self.widths = list(conv.widths)
        self.enter, self.depthwise, self.leave = map(
            twin, (conv.project_in, conv.depthwise, conv.project_out)
        )
        self.widen = nn.ModuleList([nn.Identity(), *map(twin, conv.widen)])

    def forward(self, x: Tensor) -> Tensor:
        p, q = self.enter(x).split([self.widths[0], sum(self.widths)], dim=1)
        gates = (self.depthwise(q.contiguous(memory_format=torch.channels_last)) / 3).split(
            self.widths, dim=1
        )
        for widen, gate in zip(self.widen, gates, strict=True):
            p = widen(p) * gate
        return self.leave(p)


class Block(nn.Module):
    def __init__(self, block: GnBlock) -> None:
        super().__init__()
        self.mix = nn.Sequential(twin(block.mix_norm), twin(block.mix))
        self.mlp = nn.Sequential(twin(block.mlp_norm), twin(block.expand), nn.GELU(), twin(block.contract))
        self.mix_scale, self.mlp_scale = parameter(block.mix_scale), parameter(block.mlp_scale)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.mix_scale[:, None, None] * self.mix(x)
        return x + self.mlp_scale[:, None, None] * self.mlp(x)


class Function(nn.Module):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.forward = function  # type: ignore[method-assign]


class Embedding(nn.Module):
    def __init__(self, network: StatisticsCNN) -> None:
        super().__init__()
        self.directions, self.origins = parameter(network.directions), parameter(network.origins)

    def forward(self, x: Tensor) -> Tensor:
        return x[..., None] * self.directions + self.origins


class Concatenation(nn.Module):
    """Returns its logits in a list, as `Decision` returns the fused logits and each branch's."""

    def __init__(self, network: FeatureFusion) -> None:
        super().__init__()
        self.encoders = nn.ModuleDict(
            {name: twin(network.encoders[name]) for name in sorted(network.encoders)}
        )
        self.kernel, self.bias = parameter(network.head.kernel), parameter(network.head.bias)

    def forward(self, features: Mapping[str, Tensor]) -> list[Tensor]:
        embedding = torch.cat([encoder(features[name]) for name, encoder in self.encoders.items()], dim=1)
        return [torch.addmm(self.bias, embedding, self.kernel)]


class Decision(nn.Module):
    def __init__(self, network: DecisionFusion) -> None:
        super().__init__()
        self.branches = nn.ModuleList(twin(network.branches[name]) for name in sorted(network.branches))
        self.weight_logits = parameter(network.weight_logits)

    def forward(self, features: Mapping[str, Tensor]) -> list[Tensor]:
        logits = [branch(features)[0] for branch in self.branches]
        terms = self.weight_logits.log_softmax(0)[:, None, None] + torch.stack(logits).log_softmax(-1)
        return [terms.logsumexp(0), *logits]


class Residual(nn.Module):
    def __init__(self, block: blocks.Residual) -> None:
        super().__init__()
        self.body, self.shortcut = twin(block.body), twin(block.shortcut)

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + self.shortcut(x)


class SqueezeExcite(nn.Module):
    def __init__(self, block: blocks.SqueezeExcite) -> None:
        super().__init__()
        self.gates = twin(block.gates)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gates(x)[..., None, None]


class ShuffleUnit(nn.Module):
    def __init__(self, unit: shufflenet.ShuffleUnit) -> None:
        super().__init__()
        self.left, self.right, self.splits = twin(unit.left), twin(unit.right), unit.left is None

    def forward(self, x: Tensor) -> Tensor:
        left, right = x.chunk(2, dim=1) if self.splits else (x, x)
        halves = [half.movedim(1, -1) for half in (self.left(left), self.right(right))]
        return torch.stack(halves, dim=-1).flatten(3).movedim(-1, 1)


class LSTM(nn.Module):
    def __init__(self, network: lstm.LSTM) -> None:
        super().__init__()
        inputs, states = twin(network.from_input), twin(network.from_state)
        self.cells = cells = nn.LSTM(network.from_input.in_features, network.width, batch_first=True)
        cells.weight_ih_l0, cells.bias_ih_l0, cells.weight_hh_l0 = inputs.weight, inputs.bias, states.weight
        cells.get_parameter("bias_hh_l0").requires_grad_(
            False
        ).zero_()  # PyTorch has two biases where one serves

    def forward(self, x: Tensor) -> Tensor:
        return self.cells(x)[0].mean(dim=1)


class Positions(nn.Module):
    def __init__(self, positions: transformer.Positions) -> None:
        super().__init__()
        self.vectors = parameter(positions.vectors)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.vectors


def attend(x: Tensor) -> Tensor:
    queries, keys, values = x.unflatten(2, (3, transformer.HEADS, -1)).permute(2, 0, 3, 1, 4)
    return functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)


def _baseline(network: blocks.Encoder) -> nn.Module:
    on_tokens = isinstance(network.layers[0], nnx.Linear)
    return (nn.Sequential if on_tokens else _encoder)(*map(twin, network.layers))


def _encoder(*layers: nn.Module) -> nn.Module:
    return nn.Sequential(Function(to_map), *layers)


def _mean() -> nn.Module:
    return Function(lambda x: x.mean(dim=(2, 3) if x.ndim == 4 else 1))


def _frequency_rows() -> nn.Module:
    return Function(lambda x: x.mT.contiguous()[..., None])


def _band_rgcnn(network: BandRGCNN) -> nn.Module:
    image, bands = _frequency_rows(), Function(lambda x: x.mean(dim=3).mT)
    return nn.Sequential(image, _encoder(twin(network.body)), bands, twin(network.norm), nn.Flatten())


def _band_vgg(network: BandVGG) -> nn.Module:
    images = Function(lambda x: x.unflatten(2, (x.shape[1], -1)).transpose(1, 2).contiguous())
    return nn.Sequential(images, TWINS[VGG](network))


def _statistics(network: StatisticsCNN) -> nn.Module:
    rounds = [(twin(conv), nn.ReLU(True), twin(max_pool)) for conv in (network.first, network.second)]
    return nn.Sequential(Embedding(network), _encoder(*rounds[0], *rounds[1], Function(flatten)))


TWINS: dict[Any, Any] = {
    nnx.Conv: Conv,
    convolution.Conv: Conv,
    nnx.LayerNorm: LayerNorm,
    nnx.BatchNorm: BatchNorm,
    normalisation.LayerNorm: LayerNorm,
    normalisation.BatchNorm: BatchNorm,
    nnx.Linear: linear,
    nnx.Sequential: lambda layers: nn.Sequential(*map(twin, layers.layers)),
    GnConv: Gated,
    GnBlock: Block,
    cnn1d.Stage: Stage,
    cnn1d.CNN1D: lambda network: _encoder(*map(twin, network.stages), _mean()),
    RGCNN: lambda network: _encoder(twin(network.body), _mean(), twin(network.norm)),
    VGG: lambda network: _encoder(twin(network.body), Function(flatten)),
    BandRGCNN: _band_rgcnn,
    BandVGG: _band_vgg,
    FrequencyRows: lambda network: nn.Sequential(_frequency_rows(), twin(network.encoder)),
    StatisticsCNN: _statistics,
    blocks.Encoder: _baseline,
    blocks.Residual: Residual,
    blocks.SqueezeExcite: SqueezeExcite,
    shufflenet.ShuffleUnit: ShuffleUnit,
    lstm.LSTM: LSTM,
    transformer.Positions: Positions,
    FeatureFusion: Concatenation,
    DecisionFusion: Decision,
    jax.nn.relu: lambda _: nn.ReLU(inplace=True),
    jax.nn.silu: lambda _: nn.SiLU(inplace=True),
    jax.nn.hard_swish: lambda _: nn.Hardswish(inplace=True),
    jax.nn.sigmoid: lambda _: nn.Sigmoid(),
    jax.nn.hard_sigmoid: lambda _: nn.Hardsigmoid(),
    max_pool: lambda _: Function(lambda x: functional.max_pool2d(x, (min(2, x.shape[2]), 2))),
    overlapping_max_pool: lambda _: nn.MaxPool2d(3, 2, 1),
    blocks.mean_over_space: lambda _: _mean(),
    blocks.flatten: lambda _: Function(flatten),
    transformer.attend: lambda _: Function(attend),
    None: lambda _: nn.Identity(),
}


def twin(layer: Any) -> nn.Module:
    """The PyTorch module that computes what this Flax module or function does."""
    return TWINS[type(layer) if isinstance(layer, nnx.Module) else layer](layer)
