"""The recordings that an experiment's options choose."""

import logging
from functools import partial

from jaxbearing.cli.options import ExperimentOptions
from jaxbearing.data.datasets import load_dataset
from jaxbearing.data.recording import Recording
from jaxbearing.errors import DataError

# The papers' classes at every load or speed.
ACROSS_CONDITIONS = {"cwru": "all_loads", "sq": "all", "paderborn": "all_conditions"}
CWRU_LOADS = ("1 hp", "2 hp", "3 hp")  # as in the field's benchmark; settings are chosen on 0 hp


def dataset_of(options: ExperimentOptions) -> str:
    return options.dataset or ("files" if options.source else "simulated")


def recordings_for(options: ExperimentOptions) -> list[Recording]:
    dataset, conditions = dataset_of(options), options.conditions
    load = partial(load_dataset, dataset, source=options.source, sample_rate=options.sample_rate)
    if options.config or not (conditions or options.protocol == "condition"):
        return _only(conditions, load(config=options.config))
    if dataset != "cwru":
        return _only(conditions, load(config=ACROSS_CONDITIONS.get(dataset)))
    try:
        recordings = load(config=ACROSS_CONDITIONS[dataset])
    except DataError as error:
        if options.source is None:
            raise
        recordings = load(config="faults_all_loads")
        logging.getLogger("jaxbearing").warning("using the nine fault classes alone, as %s", error)
    return _only(conditions or CWRU_LOADS, recordings)


def _only(conditions: tuple[str, ...], recordings: list[Recording]) -> list[Recording]:
    known = list(dict.fromkeys(recording.condition for recording in recordings if recording.condition))
    if unknown := [name for name in conditions if name not in known]:
        raise DataError(f"--conditions must be among {known}, got {unknown}")
    return [recording for recording in recordings if not conditions or recording.condition in conditions]
