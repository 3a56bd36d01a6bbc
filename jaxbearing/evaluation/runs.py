"""Several methods, trained and scored on the same splits. With a folder, no run is ever made twice."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import msgspec

from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import Protocol, Split
from jaxbearing.errors import ArgumentError
from jaxbearing.evaluation.evidence import class_view
from jaxbearing.evaluation.holdout import divide, plan, train_and_score
from jaxbearing.evaluation.stress import SensorFailure, Stress
from jaxbearing.evaluation.summary import Record, record
from jaxbearing.method import Method, ScikitMethod
from jaxbearing.training.features import program_of
from jaxbearing.training.loop import Progress, code_of, prepare
from jaxbearing.training.table import FeatureCache
from jaxbearing.training.workspace import write_whole

STEPS_SHOWN = 1000  # of each run, in the progress of the whole


@dataclass(frozen=True, kw_only=True)
class Runs:
    """See `jb.compare`. `views` adds a confusion matrix and a t-SNE map to each method's first run."""

    methods: Mapping[str, Method]
    recordings: Sequence[Recording]
    protocol: Protocol | None
    seed: int
    repeats: int
    stresses: Sequence[Stress]
    devices: int | None
    channels: Sequence[str] | None
    views: bool

    def records(self, folder: Path | None, progress: Progress | None) -> dict[str, list[Record]]:
        jobs = list(self._jobs())  # every refusal comes before the first run
        self._check_sensors([sides for _, _, sides, _ in jobs])
        shared, records = FeatureCache(), {name: list[Record]() for name in self.methods}
        identity = cache(lambda name: _identity(*next(job[1:3] for job in jobs if job[0] == name)))

        def report(index: int, run: str, done: int, total: int, status: str) -> None:
            if progress:
                shown = index * STEPS_SHOWN + STEPS_SHOWN * done // total
                progress(shown, len(jobs) * STEPS_SHOWN, f"{run}: {status}")

        for index, (name, method, sides, seed) in enumerate(jobs):
            viewed, path = self.views and not records[name] and method.target == "class", None
            tell = partial(report, index, f"{name}, seed {seed}")
            if folder:
                data = [
                    sides.protocol,
                    *(s.fingerprint() for s in (sides.train, sides.validation, sides.test)),
                ]
                key = (identity(name), data, seed, self.stresses, self.devices, viewed)
                path = folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.json"
            records[name].append(_once(path, partial(self._run, method, sides, seed, viewed, shared, tell)))
            tell(1, 1, "done")
        return records

    def _jobs(self) -> Iterator[tuple[str, Method, Split, int]]:
        """Seed by seed, so that methods with the same features follow each other."""
        recordings, runs = plan(self.recordings, self.protocol, self.seed, self.repeats)
        shares, protocol = next(iter(self.methods.values())).recipe.shares, self.protocol
        hops: dict[int, int] = {}  # by window, the first method's
        for seed, condition in runs:
            for name, method in self.methods.items():
                method = replace(method, recipe=replace(method.recipe, shares=shares)).adapted_to(recordings)
                channels = self.channels and self.channels[: method.channel_count]
                if method.window not in hops:
                    hops[method.window] = prepare(method, recordings, channels)[1]
                sides = divide(
                    method,
                    recordings,
                    protocol=protocol,
                    condition=condition,
                    seed=seed,
                    channels=channels,
                    test_hop=hops[method.window],
                )
                protocol = sides.protocol
                yield name, method, sides, seed

    def _check_sensors(self, splits: Sequence[Split]) -> None:
        read = list(dict.fromkeys(name for sides in splits for name in sides.test.recordings[0].channels))
        for stress in self.stresses:
            if isinstance(stress, SensorFailure) and not any(
                stress.channel in r.channels for r in self.recordings
            ):
                raise ArgumentError(
                    f"a failed sensor must be a channel, such as {read}, got {stress.channel!r}"
                )

    def _run(
        self,
        method: Method,
        sides: Split,
        seed: int,
        viewed: bool,
        shared: FeatureCache,
        progress: Progress,
        checkpoints: Path | None,
    ) -> Record:
        result = train_and_score(
            method,
            sides,
            seed=seed,
            devices=self.devices,
            progress=progress,
            shared=shared,
            checkpoints=checkpoints,
        )
        return record(result, self.stresses) | ({"view": class_view(result)} if viewed else {})


def _once(path: Path | None, run: Callable[[Path | None], Record]) -> Record:
    """`run` gets a folder for its checkpoints, which goes once its record is safe."""
    if path and path.exists():
        try:
            return json.loads(path.read_bytes())
        except ValueError:
            pass  # damaged since it was written, and so made again
    text = json.dumps(run(path and path.with_suffix("")))
    if path:
        write_whole(path, text)
        shutil.rmtree(path.with_suffix(""), ignore_errors=True)
    return json.loads(text)


def _identity(method: Method, sides: Split) -> tuple:
    """The settings and the traced programs, so that a method whose code has been edited runs again."""
    if isinstance(method, ScikitMethod):
        code = [program_of(method, sides.train), repr(method.estimator(0).get_params())]
    else:
        code = code_of(method, sides.train)
    return type(method).__name__, msgspec.json.encode(method), code
