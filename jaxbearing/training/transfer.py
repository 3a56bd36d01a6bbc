"""Starting from a trained model: carrying its weights over, and adapting its statistics to other data."""

import math
from dataclasses import replace
from functools import partial

import jax
import numpy as np
from flax import nnx

from jaxbearing.errors import ArgumentError
from jaxbearing.inference.arrays import digest
from jaxbearing.inference.forward import Scaling, standardise
from jaxbearing.inference.model import Model
from jaxbearing.inference.storage import named_variables, weight_shapes
from jaxbearing.methods.base import Features
from jaxbearing.training.table import FeatureTable

ADAPTING_BATCH = 64
ADAPTING_BATCHES = 64  # at most. They give each statistic to within a few percent of its deviation.


def fingerprint_of(init: Model) -> str:
    """A digest of all that fine-tuning takes from the model."""
    arrays = {name: np.asarray(variable[...]) for name, variable in named_variables(init.network).items()}
    return digest(arrays | {"": np.frombuffer(repr((init.classes, init.scaling)).encode(), np.uint8)})


def scaling_from(init: Model, table: FeatureTable) -> Scaling:
    """The weights of `init` expect its own scaling, so fine-tuning keeps that."""
    if table.shapes != init.shapes:
        raise ArgumentError(
            f"init has the features {init.shapes}, and the method makes {table.shapes}: "
            "start from init.method, and change only its recipe"
        )
    table.scaling()  # It names a recording whose features are not finite.
    return init.scaling


def with_weights_of(init: Model, model: Model) -> Model:
    """The untrained model with the weights of `init`. A class that `init` lacks keeps its first weights."""
    network = nnx.clone(model.network)
    ours, theirs = named_variables(network), named_variables(init.network)
    # The axes that change with the number of classes are those of the classifier.
    wider = nnx.eval_shape(lambda: model.method.network(model.shapes, len(model.classes) + 1, nnx.Rngs(0)))
    wider_shapes = weight_shapes(wider)
    shared = [name for name in model.classes if name in init.classes]
    columns, init_columns = (
        [classes.index(name) for name in shared] for classes in (model.classes, init.classes)
    )

    if ours.keys() != theirs.keys():
        raise _misfit(min(ours.keys() ^ theirs.keys()))
    for name, variable in ours.items():
        values, trained = np.array(variable[...]), np.asarray(theirs[name][...])
        by_class = np.not_equal(values.shape, wider_shapes[name])
        if trained.ndim != values.ndim or np.any(np.not_equal(values.shape, trained.shape) & ~by_class):
            raise _misfit(name)
        if not by_class.any() or model.classes == init.classes:
            values = trained
        elif by_class.sum() == 1 and values.shape[axis := int(by_class.argmax())] == len(model.classes):
            np.moveaxis(values, axis, 0)[columns] = np.moveaxis(trained, axis, 0)[init_columns]
        variable.set_value(jax.numpy.asarray(values))
    return replace(model, network=network, simulated=model.simulated or init.simulated)


def _misfit(name: str) -> ArgumentError:
    return ArgumentError(
        f"the network of init differs from the method's at {name}: start from init.method, "
        "and change only its recipe"
    )


def with_statistics_of(table: FeatureTable, model: Model, seed: int) -> Model:
    """The model with the table's scaling, and with BatchNorm's statistics measured on it (AdaBN)."""
    scaling, network = table.scaling(), nnx.clone(model.network)
    if jax.tree.leaves(nnx.state(network, nnx.BatchStat)):
        measuring = nnx.clone(network)
        measuring.set_attributes(
            nnx.BatchNorm, use_running_average=False, momentum=0.0, raise_if_not_found=False
        )
        rng, rows = np.random.default_rng(seed), len(table) * table.copies
        count = min(math.ceil(rows / ADAPTING_BATCH), ADAPTING_BATCHES)
        picks = np.resize(rng.permutation(rows), (count, ADAPTING_BATCH))
        batches = (table.read(table.shards[0], *np.divmod(batch, table.copies)) for batch in picks)
        graph, state = nnx.split(measuring)
        found = [_batch_statistics(graph, state, standardise(scaling.arrays(), batch)) for batch in batches]
        nnx.update(network, jax.tree.map(lambda *each: jax.numpy.asarray(np.mean(each, axis=0)), *found))
    return replace(model, network=network, scaling=scaling)


@partial(jax.jit, static_argnums=0)
def _batch_statistics(graph: nnx.GraphDef, state: nnx.State, features: Features) -> nnx.State:
    network = nnx.merge(graph, state, copy=True)
    network(features)
    return nnx.state(network, nnx.BatchStat)
