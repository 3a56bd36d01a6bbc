"""Datasets by name: the four public ones through their TFDS builders, the simulator, and users' files."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from jaxbearing.bearings import Geometry
from jaxbearing.data.recording import LazyChannels, Recording
from jaxbearing.errors import DataError
from tfds_builders.errors import DatasetError, reading_prepared

PUBLIC_DATASETS = ("cwru", "sq", "paderborn", "ottawa")
DATASETS = ("simulated", *PUBLIC_DATASETS, "files")
NOT_FOR_CLASSIFIERS = {"tacho"}  # the speed can give the label away
# SQ's `variable` config in the angle domain. At the top speed of 3000 rpm, a turn has this many samples.
SQ_IN_ANGLE, SQ_PER_TURN = "variable_angle", 512


def load_dataset(
    name: str,
    *,
    source: str | os.PathLike[str] | None = None,
    config: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    sample_rate: float | None = None,
    prefer: Sequence[str] = (),
) -> list[Recording]:
    """A dataset's labelled recordings, always in the same order. Samples are read on first use.

    Args:
        name: One of `DATASETS`.
        source: A folder that holds a public dataset's files, which are otherwise downloaded. For `files`,
            a folder with one sub-folder per class, or a CSV manifest.
        config: Which of a public dataset's recordings; by default the paper's selection.
        data_dir: Where public datasets are kept; by default `$TFDS_DATA_DIR` or `~/tensorflow_datasets`.
        sample_rate: In Hz, for `files` that do not state theirs.
        prefer: For `files` with signals at several rates or times, the channels whose group is read.

    >>> sorted({recording.label for recording in load_dataset("simulated")})
    ['ball', 'cage', 'healthy', 'inner', 'outer']
    """
    if name not in DATASETS:
        raise DataError(f"the dataset must be one of {', '.join(DATASETS)}, got {name!r}")
    if sample_rate is not None and name != "files":
        raise DataError(f"the {name} dataset has its own sample rate; leave out {sample_rate}")
    if source == "":
        raise DataError("the source is an empty string; give a folder, or leave it out")
    if name in PUBLIC_DATASETS:
        return _load_public(name, source, config, data_dir)
    if config is not None:
        raise DataError(f"only {', '.join(PUBLIC_DATASETS)} have configs; leave out {config!r}")
    if name == "files":
        if source is None:
            raise DataError("the files dataset needs a source: a folder of class folders, or a CSV manifest")
        from jaxbearing.data.collection import read_collection

        return read_collection(Path(source), sample_rate=sample_rate, prefer=prefer)
    if source is not None:
        raise DataError(
            f"the simulated dataset reads no files; name the dataset in {source}: {', '.join(DATASETS[1:])}"
        )
    from jaxbearing.data.simulator import simulated_dataset

    return simulated_dataset()


@contextmanager
def _as_data_error() -> Iterator[None]:
    try:
        yield
    except DatasetError as error:
        raise DataError(" ".join(str(error).splitlines())) from error
    except OSError as error:
        raise DataError(
            f"cannot prepare the dataset ({error}); check that the source can be read, and that the "
            "data directory (data_dir or TFDS_DATA_DIR) can be written and has room"
        ) from error


def _load_public(name: str, source: Any, config: str | None, data_dir: Any) -> list[Recording]:
    if not all(map(find_spec, ("tensorflow_datasets", "array_record"))):
        raise DataError(
            f"the {name} dataset needs the packages tensorflow-datasets and array-record, which exist for "
            "Linux and macOS but not for Windows; use WSL, or put its files in class folders and load "
            "them as 'files'"
        )
    builder_class = getattr(import_module(f"tfds_builders.{name}.builder"), name.capitalize())
    configs = [selection.name for selection in builder_class.BUILDER_CONFIGS]
    configs += [SQ_IN_ANGLE] if name == "sq" else []
    if config not in (None, *configs):
        raise DataError(f"{name}'s config must be one of {', '.join(configs)}, got {config!r}")
    with _as_data_error():
        if config != SQ_IN_ANGLE:
            return recordings_of(builder_class(config=config, data_dir=data_dir), source)
        from jaxbearing.data.angle_domain import in_angle

        recordings = recordings_of(builder_class(config="variable", data_dir=data_dir), source, without=())
        return in_angle(recordings, "tacho", per_turn=SQ_PER_TURN)


def recordings_of(
    builder: Any, source: Any = None, without: Collection[str] = NOT_FOR_CLASSIFIERS
) -> list[Recording]:
    """Prepare a builder's dataset if need be. Samples come from TFDS's own source, a recording at a time."""
    import tensorflow_datasets as tfds

    with _as_data_error():
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir=source))
        with reading_prepared(builder.data_dir):
            examples = builder.as_data_source("train")

    def load_channels(position: int) -> dict[str, np.ndarray]:
        with _as_data_error(), reading_prepared(builder.data_dir):
            return examples[position]["channels"]

    return [
        Recording(
            LazyChannels(
                [channel for channel in facts["channels"] if channel not in without],
                partial(load_channels, position),
            ),
            facts["sample_rate"],
            label=facts["label"],
            faults=tuple(facts["faults"]),
            bearing=facts["bearing"],
            condition=facts["condition"],
            rpm=facts["rpm"],
            geometry=Geometry(**facts["geometry"]),
            source=f"{builder.name}/{facts['file']}",
        )
        for position, facts in enumerate(builder.info.metadata["recordings"])
    ]
