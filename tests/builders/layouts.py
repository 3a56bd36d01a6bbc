"""Writes simulated signals in the four datasets' native layouts, under the names of their real files."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
from scipy.io import savemat

from jaxbearing.bearings import Geometry
from jaxbearing.data.simulator import simulate
from tfds_builders.native import read_manifest

BEARING_6203 = Geometry(8, 6.75, 28.55)
CWRU_PAPER = (97, 105, 118, 130, 169, 185, 197, 209, 222, 234)
OTTAWA_PAPER = ("H_1_0", "I_1_2", "O_6_2", "B_11_2", "C_16_2")
PADERBORN_PAPER = ("K001", "K002", "KA15", "KA16", "KA30", "KI16", "KI18", "KI21")
PADERBORN_CONDITIONS = ("N15_M07_F10", "N09_M07_F10", "N15_M01_F10", "N15_M07_F04")
FAULTS = {"I": "inner", "O": "outer", "B": "ball", "C": "cage"}


def _simulated(fault, bearing, run, **settings):
    """Float64 channels; `bearing` and `run` are any names."""
    numbers = {"bearing": zlib.crc32(bearing.encode()), "seed": zlib.crc32(run.encode())}
    channels = simulate(fault, geometry=BEARING_6203, **numbers, **settings).channels
    return {name: samples.astype(float) for name, samples in channels.items()}


def _write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def mat(variables):
    buffer = io.BytesIO()
    savemat(buffer, variables)
    return buffer.getvalue()


def rar(members):
    """A RAR 4 archive of stored members, given as {path: bytes}."""

    def block(kind, flags, body=b""):
        header = struct.pack("<BHH", kind, flags, len(body) + 7) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    parts = [b"Rar!\x1a\x07\x00", block(0x73, 0, bytes(6))]
    for path, data in members.items():
        name = path.replace("/", "\\").encode()
        fields = (len(data), len(data), 2, zlib.crc32(data), 0x46210000, 20, 0x30, len(name), 0x20)
        parts += [block(0x74, 0x8000, struct.pack("<IIBIIBBHI", *fields) + name), data]
    return b"".join([*parts, block(0x7B, 0x4000)])


def write_cwru(folder, numbers=CWRU_PAPER, *, duration=0.1):
    rows = {int(Path(row["file"]).stem): row for row in read_manifest("cwru/manifest.csv")}
    for number in numbers:
        row = rows[number]
        fault, rpm = row["fault"].replace("normal", "healthy"), int(row["rpm_nominal"])
        settings = {"rpm": rpm, "sample_rate": int(row["fs_hz"]), "duration": duration}
        channels = _simulated(fault, row["size_in"], row["file"], **settings)
        prefix = f"X{number - 2945 if number > 3000 else 173 if number == 174 else number:03}"
        variables = {f"{prefix}_DE_time": channels["vibration"][:, None]}
        if number < 3000:
            variables |= {f"{prefix}_FE_time": channels["sound"][:, None], f"{prefix}RPM": np.uint16(rpm)}
        _write(Path(folder, row["file"]), mat(variables))
    return Path(folder)


def write_ottawa(folder, names=OTTAWA_PAPER, *, duration=0.5, suffix=".mat", columns=5):
    """`names=None` writes all 60. Offset, load and temperature give the label away, as in the originals."""
    for row in read_manifest("ottawa/manifest.csv"):
        path = Path(folder, row["name"]).with_suffix(suffix)
        if names is not None and path.stem not in names:
            continue
        letter, bearing, _ = path.stem.split("_")
        settings = {"rpm": 1775, "sample_rate": 42_000, "duration": duration}
        channels = _simulated(FAULTS.get(letter, "healthy"), bearing, path.stem, **settings)
        giveaway = "HIOBC".index(letter)
        matrix = np.zeros((len(channels["sound"]), 5))
        matrix[:, 0], matrix[:, 1], matrix[:, 4] = (
            channels["vibration"] + giveaway,
            channels["sound"],
            giveaway,
        )
        matrix[0, 2:4] = 2190, 0 if letter == "B" else 400
        if suffix == ".mat":
            _write(path, mat({path.stem: matrix[:, :columns]}))
        else:
            header = ["Accelerometer", "Acoustic", "Speed", "Load", "Temperature Difference"][:columns]
            text = io.BytesIO()
            np.savetxt(text, matrix[:, :columns], "%.17g", ",", "\r\n", ",".join(header), comments="")
            _write(path, text.getvalue())
    return Path(folder)


def paderborn_variables(name, *, duration=0.1):
    """The contents of a file such as `N15_M07_F10_K001_1`."""
    code, rpm = name.split("_")[3], 100 * int(name[1:3])
    fault = {"0": "healthy", "A": "outer"}.get(code[1], "inner")
    channels = _simulated(fault, code, name, rpm=rpm, sample_rate=64_000, duration=duration)
    slow = np.ones(len(channels["current"]) // 16 + 1)
    data = {
        "force": 1000 * slow,
        "phase_current_1": channels["current"],
        "phase_current_2": np.roll(channels["current"], 427),
        "speed": rpm * slow,
        "temp_2_bearing_module": np.full(5, 47.0),
        "torque": 0.7 * slow,
        "vibration_1": channels["vibration"],
    }

    def struct_array(series):
        fields = [(field, object) for field in ("Name", "Type", "Data", "Unit", "Raster", "Device", "XIndex")]
        return np.array(
            [[(key, 4, value[None], "", "HostService", "", 1) for key, value in series.items()]], fields
        )

    misleading_axes = {
        "host": np.linspace(0, 1.3 * duration, len(channels["current"])),
        "mech": slow.cumsum(),
    }
    contents = {"Info": {"Revision": 1}, "X": struct_array(misleading_axes), "Y": struct_array(data)}
    return {name: contents | {"Description": {"General": {"User": "simulated"}}}}


def write_paderborn(
    folder,
    bearings=PADERBORN_PAPER,
    conditions=PADERBORN_CONDITIONS[:1],
    *,
    runs=20,
    duration=0.1,
    packed=False,
):
    """One folder for each bearing or, if `packed`, one RAR archive."""
    for code in bearings:
        names = [f"{condition}_{code}_{run}" for condition in conditions for run in range(1, runs + 1)]
        files = {f"{code}/{n}.mat": mat(paderborn_variables(n, duration=duration)) for n in sorted(names)}
        for path, data in ({f"{code}.rar": rar(files)} if packed else files).items():
            _write(Path(folder, path), data)
    return Path(folder)


def sq_text(samples, signal_name="ch2"):
    unit = "(g)" if signal_name == "ch2" else "(V)"
    header = {
        "Software Used": "simulated",
        "Instrument Used": "CoCo",
        "Test Notes": "Default Test",
        "Data Acquisition Time": "2015/10/30 21:22:57",
        "Signal Exported Time": "2015/10/30 21:34:41",
        "User": "Unknown User",
        "Signal Name": signal_name,
        "Sample Rate": 25600,
        "Block Size": len(samples),
        "NVH Type": "Equidistant",
        "Acquisition/Calculation Method": "Undefined",
        "X Axis Start Value": "0.00000000E+000",
        "X Axis Step": "3.90625000E-005",
        "X Axis Unit": "Time (Seconds)",
        "Y Axis Unit": unit,
    }
    lines = [f"{key}:\t{value}" for key, value in header.items()] + [f"X:Time (Seconds)\tY:{unit}"]
    lines += [f"{index / 25600:.8E}\t{value:.8E}" for index, value in enumerate(samples)]
    return "".join(f"{line}\r\n" for line in lines).encode()


def write_sq(folder, speeds=(29,), *, duration=0.25, variable=False):
    """The constant-speed set at these nominal speeds in Hz, or the variable-speed set (at one speed)."""
    rows = read_manifest("sq/variable.csv" if variable else "sq/constant.csv")
    for row in rows if variable else [row for row in rows if int(row["speed_nominal_hz"]) in speeds]:
        path, hertz = Path(folder, row["path"]), float(row.get("speed_stated_hz", 25))
        if path.stem.endswith("ch2"):
            fault = FAULTS.get(path.parent.name[0], "healthy")
            settings = {"rpm": 60 * hertz, "sample_rate": 25_600, "duration": duration}
            samples = _simulated(fault, path.parent.name, path.stem, **settings)["vibration"]
        else:
            samples = 5.0 * (np.arange(round(duration * 25_600)) / 25_600 * hertz % 1 < 0.05)
        _write(path, sq_text(samples, path.stem[-3:]))
    return Path(folder)
