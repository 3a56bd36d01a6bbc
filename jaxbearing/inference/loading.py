"""Opening a saved model: the one place that joins stored names to the built-in methods."""

from os import PathLike

import msgspec

from jaxbearing import methods
from jaxbearing.errors import DataError
from jaxbearing.inference import storage
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Method
from jaxbearing.methods.stored import completed


def load_model(folder: str | PathLike, *, method: Method | type[Method] | None = None) -> Model:
    """Open what `Model.save` wrote. Pass a method of your own, or its class; settings come from disk."""
    description = storage.read_description(folder)
    name = description.method
    if method is not None:
        kind = method if isinstance(method, type) else type(method)
        if kind.__name__ != name:
            raise DataError(f"{folder} holds a {name} model, not a {kind.__name__}")
    elif description.built_in and name in methods.__all__:  # type: ignore[attr-defined]
        kind = getattr(methods, name)
    else:
        raise DataError(f"{folder} was trained with {name}, which is not built in: pass it as method={name}")
    settings = completed(kind, description.settings, description.format_version)
    try:
        stored = msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        raise DataError(f"{folder} has settings that {name} does not accept ({error})") from error
    return Model(stored, storage.restore_network(folder, description, stored), **description.trained_on())
