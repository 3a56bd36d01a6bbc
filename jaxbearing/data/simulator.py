"""A seeded physical model of a test rig: vibration, sound and motor current of a faulty bearing.

A defect strikes at its geometric rate, with slip. Each impact rings the housing's resonances, harder
in the load zone. The sound is the same ringing heard through a room. The current is the supply tone,
phase-modulated by the torque ripple of the impacts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import integrate, signal

from jaxbearing.bearings import CATALOGUE, FAULT_TYPES, Geometry
from jaxbearing.data.recording import Recording
from jaxbearing.errors import ArgumentError

CLASSES = ("healthy", *FAULT_TYPES)
SUPPLY_HZ = 50.0
TACHO_VOLTS, TACHO_DUTY = 5.0, 0.1
RIG_RESONANCES = np.array([0.12, 0.23, 0.34])  # in cycles per sample, so that any rate holds them

Speed = float | Sequence[float] | np.ndarray | Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class _Mounting:
    """What differs from one physical bearing to the next. None of it depends on the fault type."""

    resonances: np.ndarray
    qualities: np.ndarray
    gains: np.ndarray
    severity: float
    slip: float
    shaft_harmonics: np.ndarray
    loudness: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "_Mounting":
        return cls(
            resonances=RIG_RESONANCES * rng.uniform(0.94, 1.06, 3),
            qualities=rng.uniform(10, 20, 3),
            gains=rng.uniform(0.6, 1.0, 3),
            severity=rng.uniform(7, 16),
            slip=rng.uniform(0.0, 0.01),
            shaft_harmonics=rng.uniform(0.05, 0.3, 4),
            loudness=rng.uniform(0.08, 0.12),
        )

    def ring(self, force: np.ndarray) -> np.ndarray:
        """The housing's response to a force, scaled so that unit white noise gives unit variance."""

        def respond(drive: np.ndarray) -> np.ndarray:
            modes = zip(self.resonances, self.qualities, self.gains, strict=True)
            return np.sum(
                [gain * signal.lfilter(*signal.iirpeak(f, q, fs=1), drive) for f, q, gain in modes], 0
            )

        return respond(force) / np.linalg.norm(respond(signal.unit_impulse(1024)))


def _impacts(
    fault: str, turns: np.ndarray, geometry: Geometry, slip: float, rng: np.random.Generator
) -> np.ndarray:
    """The defect's force, one impulse per strike, given the shaft's angle in turns at each sample."""
    force = np.zeros(len(turns))
    if fault == "healthy":
        return force
    orders = geometry.orders
    order = getattr(orders, fault) * (1 - slip)
    count = int(turns[-1] * order * 1.1) + 2
    strikes = (np.cumsum(rng.normal(1, 0.01, count)) - rng.uniform(0, 1)) / order
    strikes = strikes[(strikes >= 0) & (strikes < turns[-1])]
    # An inner defect passes through the load zone once a turn, a ball once per turn of the cage.
    passes = {"inner": 1.0, "ball": orders.cage}.get(fault)
    load = 1.0 if passes is None else 0.65 + 0.45 * np.cos(2 * np.pi * (passes * strikes + rng.uniform()))
    np.add.at(force, np.searchsorted(turns, strikes), load * rng.lognormal(0, 0.15, len(strikes)))
    return force


def _profile(rpm: Speed, time: np.ndarray) -> np.ndarray:
    """The speed at each sample, in rpm."""
    values = np.asarray(rpm(time) if callable(rpm) else rpm)
    is_valid = values.dtype.kind in "iuf" and values.ndim <= 1 and np.isfinite(values).all()
    if not (is_valid and values.any() and values.min() >= 0):
        raise ArgumentError("a speed profile must be one row of finite rpm, none negative and not all zero")
    return np.interp(time, np.linspace(0, time[-1], values.size), values.ravel())


def simulate(
    fault: str = "healthy",
    *,
    seed: int = 0,
    bearing: int = 0,
    rpm: Speed = 1800.0,
    sample_rate: float = 12_000.0,
    duration: float = 2.0,
    geometry: Geometry = CATALOGUE["6205"],
) -> Recording:
    """A simulated recording with the channels `vibration`, `sound` and `current`.

    `fault` and `bearing` pick the physical bearing; `seed` picks the noise and timing of this recording.

    `rpm` is one speed or a speed profile: either several speeds, which are spread evenly over the duration
    and joined by straight lines, or a function from an array of seconds to rpm. With a profile, the recording
    has no `rpm`, and has the further channel `tacho`, with one pulse per turn.

    >>> simulate("outer", duration=0.5).channels["vibration"].shape
    (6000,)
    >>> list(simulate("outer", rpm=(600, 2400)).channels)
    ['vibration', 'sound', 'current', 'tacho']
    """
    if fault not in CLASSES:
        raise ArgumentError(f"fault must be one of {', '.join(CLASSES)}, got {fault!r}")
    steady: Any = None if callable(rpm) or np.ndim(rpm) else rpm
    is_turning = steady is None or steady > 0
    if not (
        is_turning and sample_rate > 0 and 2 <= duration * sample_rate <= 1e8 and min(seed, bearing) >= 0
    ):
        raise ArgumentError(
            "expected a positive rpm and sample rate, 2 to 1e8 samples, and a seed and bearing from 0; got "
            f"{rpm=}, {sample_rate=}, {duration=}, {seed=}, {bearing=}"
        )
    identity = (CLASSES.index(fault), bearing)
    mounting = _Mounting.draw(np.random.default_rng(identity))
    rng = np.random.default_rng((*identity, seed, 1))
    time = np.arange(round(duration * sample_rate)) / sample_rate
    if steady is None:
        turns = integrate.cumulative_trapezoid(_profile(rpm, time) / 60, time, initial=0)
    else:
        turns = time * steady / 60

    def noise(level: float) -> np.ndarray:
        return rng.normal(0, level, len(time))

    def tones(cycles: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        harmonics = enumerate(amplitudes, start=1)
        return np.sum([a * np.sin(2 * np.pi * (k * cycles + rng.uniform())) for k, a in harmonics], 0)

    impacts = _impacts(fault, turns, geometry, mounting.slip, rng)
    ringing = mounting.ring(mounting.severity * impacts + noise(0.6))
    vibration = ringing + tones(turns, mounting.shaft_harmonics) + noise(0.5)

    echo = noise(0.1)[:128] * np.exp(-np.arange(min(128, len(time))) / 24)
    echo[0] = 1.0
    rumble = signal.lfilter([1.0], [1.0, -0.9], noise(0.15))
    sound = 0.8 * signal.lfilter(echo, 1.0, ringing) + rumble + noise(0.5)

    torque_ripple = signal.lfilter([1.0], [1.0, -0.98], 1e-3 * mounting.severity * impacts)
    supply = tones(SUPPLY_HZ * time + torque_ripple / (2 * np.pi), np.array([1, 0, 0.01, 0, 0.02]))
    current = 3 * supply + noise(0.003)

    channels = {"vibration": mounting.loudness * vibration, "sound": 0.1 * sound, "current": current}
    if steady is None:
        channels["tacho"] = TACHO_VOLTS * (turns % 1 < TACHO_DUTY)
    return Recording(
        {name: samples.astype(np.float32) for name, samples in channels.items()},
        sample_rate,
        label=fault,
        faults=() if fault == "healthy" else (fault,),
        bearing=f"{fault}-{bearing}",
        condition="variable speed" if steady is None else f"{steady:g} rpm",
        rpm=steady,
        geometry=geometry,
        source=f"simulated {fault} bearing {bearing}, seed {seed}",
        simulated=True,
    )


def simulated_dataset(
    *, bearings: int = 50, speeds: tuple[float, ...] = (1730.0, 1800.0), duration: float = 0.8, seed: int = 0
) -> list[Recording]:
    """Five classes of `bearings` simulated bearings each, recorded once at every speed."""
    return [
        simulate(fault, seed=seed * len(speeds) + run, bearing=bearing, rpm=rpm, duration=duration)
        for fault in CLASSES
        for bearing in range(bearings)
        for run, rpm in enumerate(speeds)
    ]
