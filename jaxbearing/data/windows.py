"""Windows as (recording, start) pairs, and the checks that recordings pass before they are cut."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, product

import numpy as np

from jaxbearing.data.readers.vocabulary import is_operating
from jaxbearing.data.recording import Channels, LazyChannels, Recording, fingerprint
from jaxbearing.data.resampling import resample
from jaxbearing.errors import DataError

RATE_TOLERANCE = 1e-3
LOWEST_RATE_SHARE = 0.8  # below it, too much of the band that a model learned from is missing
MOST_OVERLAP = 16  # windows that hold any one sample, when data is scarce


def sample_rate_of(recording: Recording) -> float:
    if recording.sample_rate is None:
        raise DataError(f"{recording.name} has no sample rate: give it as sample_rate or --sample-rate")
    return recording.sample_rate


def common_channels(recordings: Sequence[Recording], count: int) -> tuple[str, ...]:
    """The first `count` names that every recording has, but no speed, load or label beside a signal."""
    names = list(recordings[0].channels)
    if all(len(recording.channels) == 1 for recording in recordings):
        return tuple(names)
    for recording in recordings:
        shared = [name for name in names if name in recording.channels]
        if not shared:
            raise DataError(
                f"{recording.name} has the channels {list(recording.channels)}, and none of the others' "
                f"{names}: name each sensor alike in every file"
            )
        names = shared
    signals = [name for name in names if not is_operating(name)]
    return tuple((signals or names)[:count])


def conform(
    recording: Recording, channels: Sequence[str], sample_rate: float, window: int, *, sharp: bool = True
) -> Recording:
    """Just these channels, at this rate, checked to hold a window of finite samples. Lazy ones stay lazy."""
    load = partial(_conformed, recording, channels, sample_rate, window, sharp)
    return replace(
        recording,
        channels=LazyChannels.forgetting(load(), load)
        if isinstance(recording.channels, LazyChannels)
        else load(),
        sample_rate=sample_rate,
        recorded_rate=recording.recorded_rate or recording.sample_rate,
    )


def _conformed(
    recording: Recording, channels: Sequence[str], sample_rate: float, window: int, sharp: bool
) -> Channels:
    lone = len(channels) == len(recording.channels) == 1
    if missing := [name for name in channels if name not in recording.channels and not lone]:
        raise DataError(f"{recording.name} lacks the channels {missing}; it has {list(recording.channels)}")
    signals = [np.asarray(recording.channels[name]) for name in (recording.channels if lone else channels)]
    for name, signal in zip(channels, signals, strict=True):
        if signal.ndim != 1 or signal.shape != signals[0].shape or signal.dtype.kind not in "fiu":
            raise DataError(
                f"{recording.name}: channels must be real, 1-D and of one length, "
                f"got {[f'{s.dtype}{list(s.shape)}' for s in signals]}"
            )
        if not (finite := np.isfinite(signal)).all():
            raise DataError(
                f"{recording.name}: sample {finite.argmin() + 1} of {name!r} is not a finite number"
            )

    ratio = sample_rate / sample_rate_of(recording)
    if 1 / ratio < LOWEST_RATE_SHARE:
        raise DataError(
            f"{recording.name} is sampled at {recording.sample_rate:g} Hz and lacks much of the band that a "
            f"{sample_rate:g} Hz model listens to: record faster, or train at the lower rate"
        )
    if (length := round(len(signals[0]) * ratio)) < window:
        raise DataError(
            f"{recording.name} has {length} samples at {sample_rate:g} Hz, fewer than one window of "
            f"{window}: use a longer recording or a shorter window"
        )
    if abs(ratio - 1) > RATE_TOLERANCE or len(signals[0]) < window:
        signals = [resample(signal, ratio, sharp=sharp) for signal in signals]
    return dict(zip(channels, signals, strict=True))


def length_of(recording: Recording) -> int:
    channels = recording.channels
    return channels.length if isinstance(channels, LazyChannels) else len(next(iter(channels.values())))


def hop_for(recordings: Sequence[Recording], window: int, hop: int, min_windows: int) -> int:
    """`hop`, or a shorter step if the recordings would otherwise give fewer than `min_windows`."""
    room = sum(length_of(recording) - window for recording in recordings)
    return min(hop, max(room // min_windows, window // MOST_OVERLAP, 1)) if min_windows > 0 else hop


@dataclass(frozen=True, eq=False)
class Windows:
    """Window `i` is `size` samples of `recordings[owners[i]]`, from `starts[i]`."""

    recordings: Sequence[Recording]
    owners: np.ndarray
    starts: np.ndarray
    size: int

    @classmethod
    def cut(
        cls,
        recordings: Sequence[Recording],
        size: int,
        hop: int,
        spans: Sequence[tuple[int, int]] | None = None,
    ) -> "Windows":
        """Every window that lies whole inside its recording's (first, stop) span of samples."""
        spans = spans or [(0, length_of(recording)) for recording in recordings]
        starts = [np.arange(first, stop - size + 1, hop) for first, stop in spans]
        owners = np.repeat(np.arange(len(recordings)), [len(s) for s in starts])
        return cls(recordings, owners, np.concatenate(starts), size)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: slice | np.ndarray) -> "Windows":
        return replace(self, owners=self.owners[index], starts=self.starts[index])

    @property
    def sources(self) -> list[Recording]:
        """Each window's recording."""
        return [self.recordings[owner] for owner in self.owners]

    def fingerprint(self) -> str:
        cuts = np.concatenate([self.owners, self.starts, [self.size]], dtype=np.int64)
        return hashlib.sha256(fingerprint(self.recordings).encode() + cuts.tobytes()).hexdigest()

    def samples(self) -> np.ndarray:
        """[window, channel, time] in float64, each less its mean, since an offset can give the label away."""
        cuts = np.empty((len(self), len(self.recordings[0].channels), self.size))
        owners, starts = self.owners.tolist(), self.starts.tolist()
        # One recording at a time, since a lazy one may have to be loaded.
        for owner, rows in groupby(sorted(range(len(self)), key=owners.__getitem__), owners.__getitem__):
            signals = list(self.recordings[owner].channels.values())
            for row, (channel, signal) in product(rows, enumerate(signals)):
                cuts[row, channel] = signal[starts[row] : starts[row] + self.size]
        cuts -= cuts.mean(axis=-1, keepdims=True)
        return cuts
