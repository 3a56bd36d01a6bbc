"""Opening a saved model: the one place that joins stored names to the built-in methods."""

from os import PathLike

import jax
import msgspec
from flax import nnx

from jaxbearing import methods
from jaxbearing.errors import DataError
from jaxbearing.method import Method
from jaxbearing.training import storage
from jaxbearing.training.model import Model


def load_model(folder: str | PathLike, *, method: Method | type[Method] | None = None) -> Model:
    """Open what `Model.save` wrote. Pass a method of your own, or its class; settings come from disk."""
    description = storage.read_description(folder)
    name = description.method
    if method is not None:
        kind = method if isinstance(method, type) else type(method)
        if kind.__name__ != name:
            raise DataError(f"{folder} holds a {name} model, not a {kind.__name__}")
    elif description.built_in and name in methods.__all__:
        kind = getattr(methods, name)
    else:
        raise DataError(f"{folder} was trained with {name}, which is not built in: pass it as method={name}")
    try:
        stored = msgspec.convert(description.settings, kind)
    except msgspec.ValidationError as error:
        raise DataError(f"{folder} has settings that {name} does not accept ({error})") from error

    def build() -> nnx.Module:
        return stored.network(description.shapes, len(description.classes), nnx.Rngs(0))

    # Abstract, so that no initial weights are drawn. Random streams are not stored, and start afresh.
    network = nnx.eval_shape(build)
    nnx.update(network, jax.jit(lambda: nnx.state(build(), nnx.RngState))())
    storage.restore_weights(folder, description, network)
    network.eval()
    return Model(stored, network, **description.trained_on())
