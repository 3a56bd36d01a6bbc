import csv
import struct
import zlib
from pathlib import Path

import h5py
import nptdms
import numpy as np
import pytest
import scipy.io
import soundfile

import jaxbearing as jb
import tfds_builders
from jaxbearing.data.readers import contents
from jaxbearing.errors import ArgumentError, DataError

A, B = np.random.default_rng(0).uniform(-1, 1, size=(2, 500))
TIMES = np.arange(500) / 12_000


def save_mat73(path, variables):
    def store(group, values):
        for name, value in values.items():
            if isinstance(value, dict):
                store(group.create_group(name), value)
            else:
                group[name] = np.atleast_2d(value).T
            group[name].attrs["MATLAB_class"] = np.bytes_("struct" if isinstance(value, dict) else "double")

    with h5py.File(path, "w", userblock_size=512) as file:
        store(file, variables)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_npz(path, variables):
    with path.open("wb") as file:
        np.savez_compressed(file, **variables)


def save_tdms(path, channels):
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment([nptdms.ChannelObject("rig", *channel) for channel in channels])


def assert_recording(recording, channels, rate):
    assert list(recording.channels) == list(channels)
    assert recording.sample_rate == rate
    for name, samples in channels.items():
        np.testing.assert_array_equal(recording.channels[name], samples)


@pytest.mark.parametrize("save", [scipy.io.savemat, save_mat73, save_npz])
@pytest.mark.parametrize(
    ("variables", "channels", "rate"),
    [
        ({"a": A[None], "b": B[:, None], "Fs": 12_000, "gain": [1.0, 2.0]}, {"a": A, "b": B}, 12_000),
        ({"data": np.c_[A, B], "rate": 25}, {"1": A, "2": B}, None),
        ({"data": np.stack([A, B]), "t": TIMES.astype(np.float32)}, {"1": A, "2": B}, 12_000),
        ({"data": np.c_[TIMES, A]}, {"2": A}, 12_000),
        ({"a": A, "time_ms": TIMES * 1e3}, {"a": A}, 12_000),
        ({"a": A, "tv": TIMES, "k": np.arange(500)}, {"a": A}, 12_000),
        ({"acc_time": A, "samples": B, "fs_khz": 12}, {"acc_time": A, "samples": B}, 12_000),
        ({"a": A, "slow": B[:100]}, {"a": A}, None),
        ({"a": (A * 2**31).astype(np.int32)}, {"a": (A * 2**31).astype(np.int32)}, None),
    ],
)
def test_variables(tmp_path, save, variables, channels, rate):
    save(tmp_path / "any.name", variables)
    assert_recording(jb.read(tmp_path / "any.name"), channels, rate)


@pytest.mark.parametrize("save", [scipy.io.savemat, save_mat73])
def test_structs(tmp_path, save):
    save(
        tmp_path / "a.mat", {"run": {"drive": {"x": A}, "fan": {"x": B}, "rpm": 1500, "sample_rate": 12_000}}
    )
    recording = jb.read(tmp_path / "a.mat")
    assert_recording(recording, {"run.drive.x": A, "run.fan.x": B}, 12_000)
    assert recording.rpm == 1500


def test_npy(tmp_path):
    np.save(tmp_path / "plain.npy", A)
    assert_recording(jb.read(tmp_path / "plain.npy", sample_rate=100), {"1": A}, 100)
    np.save(tmp_path / "records.npy", np.rec.fromarrays([TIMES, A], names="time,a"))
    assert_recording(jb.read(tmp_path / "records.npy"), {"a": A}, 12_000)


@pytest.mark.parametrize(("name", "bits"), [("a.wav", 16), ("a.wav", 24), ("a.wav", 32), ("a.flac", 24)])
def test_audio_keeps_its_last_bit(tmp_path, name, bits):
    counts = 2 ** (bits - 2) + (np.c_[A, B] * 3).astype(np.int32)
    soundfile.write(tmp_path / name, counts << (32 - bits), 44_100, f"PCM_{bits}")
    assert_recording(
        jb.read(tmp_path / name), dict(zip("12", counts.T / 2 ** (bits - 1), strict=True)), 44_100
    )
    with pytest.raises(DataError, match="44100 Hz by its header"):
        jb.read(tmp_path / name, sample_rate=48_000)


def test_tdms(tmp_path, caplog):
    fast, slow = {"wf_increment": 1 / 25_600}, {"wf_increment": 1 / 20_000}
    save_tdms(tmp_path / "a.tdms", [("a", A, fast), ("speed", B, slow), ("b", B, fast)])
    assert_recording(jb.read(tmp_path / "a.tdms"), {"a": A, "b": B}, 25_600)
    assert "left out 'speed'" in caplog.text
    stamps = np.datetime64("2024-01-01", "us") + np.arange(500) * np.timedelta64(100, "us")
    save_tdms(tmp_path / "b.tdms", [("when", stamps), ("a", A, {"wf_increment": 1.0})])
    assert_recording(jb.read(tmp_path / "b.tdms"), {"a": A}, 10_000)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickles_are_never_loaded(tmp_path):
    trap = np.array([Trap(tmp_path / "sprung")])
    np.save(tmp_path / "a.npy", trap)
    with pytest.raises(DataError, match="pickled"):
        jb.read(tmp_path / "a.npy")
    np.savez(tmp_path / "a.npz", a=A, settings=trap)
    assert_recording(jb.read(tmp_path / "a.npz"), {"a": A}, None)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"a": np.where(np.arange(500) == 41, np.nan, A)}, "sample 42, column 'a' is nan"),
        ({"a": A, "t": np.delete(np.arange(503), [9, 10, 11]) / 12_000}, "has a gap at sample 10"),
        ({"fs": 12_000}, "holds no vector or matrix"),
        ({"a": A * 1j}, "only complex"),
        ({"a": np.ones((300, 400))}, "over the limit of 256 channels"),
    ],
)
def test_unfit_variables(tmp_path, variables, message):
    scipy.io.savemat(tmp_path / "a.mat", variables)
    with pytest.raises(DataError, match=message):
        jb.read(tmp_path / "a.mat")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_mat73, save_npz])
def test_a_file_cut_short(tmp_path, save):
    path = tmp_path / "a.bin"
    save(path, {"a": A})
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(DataError, match=r"a\.bin: is damaged or cut short"):
        jb.read(path)


@pytest.mark.parametrize("stream", [False, True])
def test_declared_sizes_are_refused_before_reading(tmp_path, stream):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (2**40,)}
        )
    save_mat73(tmp_path / "b.mat", {})
    with h5py.File(tmp_path / "b.mat", "r+") as file:
        file.create_dataset("a", (2**40,), "f8", chunks=(1024,))
    element = zlib.compress(struct.pack("<II", 14, 2**32 - 8))
    header = b"MATLAB 5.0".ljust(124) + b"\0\1IM"
    (tmp_path / "c.mat").write_bytes(header + 2 * (struct.pack("<II", 15, len(element)) + element))
    with (tmp_path / "bytes.npy").open("wb") as file:  # 2 GiB as stored, and 8 as float32
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|i1", "fortran_order": False, "shape": (2**31,)}
        )
    (tmp_path / "d.csv").write_text(("0.5," * 200 + "1\n") * 1000 + "1\n" * 3_000_000)
    with (tmp_path / "e.wav").open("wb") as file:
        file.truncate(2**32 + 1)
    for name in ("a.npy", "b.mat", "c.mat", "bytes.npy", "d.csv", "e.wav"):
        with pytest.raises(DataError, match="over the limit of 4 GiB"):
            jb.read(tmp_path / name, stream=stream)


def test_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "MAX_BYTES", 20_000)
    save_npz(tmp_path / "a.npz", {"a": np.zeros(10_000)})
    soundfile.write(tmp_path / "a.flac", np.zeros(10_000), 8000)
    (tmp_path / "a.csv").write_text("1\n" * 20_000)
    for name in ("a.npz", "a.flac", "a.csv"):
        with pytest.raises(DataError, match="over the limit"):
            jb.read(tmp_path / name)


def test_a_mat_file_cannot_point_to_another_file(tmp_path):
    (tmp_path / "other").write_bytes(A.tobytes())
    save_mat73(tmp_path / "a.mat", {})
    with h5py.File(tmp_path / "a.mat", "r+") as file:
        file.create_dataset("a", (500,), "f8", external=[(tmp_path / "other", 0, 4000)])
    with pytest.raises(DataError, match="refers to data outside itself"):
        jb.read(tmp_path / "a.mat")


def test_bad_arguments(tmp_path):
    with pytest.raises(DataError, match=r"absent\.csv: No such file"):
        jb.read(tmp_path / "absent.csv")
    with pytest.raises(DataError, match="is a folder"):
        jb.read(tmp_path)
    with pytest.raises(ArgumentError, match="got -1"):
        jb.read(tmp_path, sample_rate=-1)


def test_real_cwru_files(recordings_folder):
    with (Path(tfds_builders.__file__).parent / "cwru/manifest.csv").open() as file:
        rates = {row["file"]: float(row["fs_hz"]) for row in csv.DictReader(file)}
    paths = list(recordings_folder.glob("cwru/*"))
    assert len(paths) == 75
    for path in paths:
        signals = {
            name[-7:-5]: x.ravel() for name, x in scipy.io.loadmat(path).items() if name.endswith("_time")
        }
        channels = {name: signals[name] for name in ("DE", "FE", "BA") if name in signals}
        assert_recording(jb.read(path), channels, rates[path.name])


@pytest.mark.parametrize(
    ("name", "channels", "samples", "rate", "rpm", "rms"),
    [
        ("cwru/97.mat", "DE FE", 243_938, 48_000, 1796, 0.073764),
        ("hit_sm/Normal_900.mat", "VarName3", 262_144, None, None, 0.00037829),
        ("ims/2004.02.19.06.22.39", "1 2 3 4", 20_480, None, None, 0.0015327),
        ("mfpt/InnerRaceFault_vload_1.csv", "1", 146_484, None, None, 1.8145),
        ("mfpt/InnerRaceFault_vload_1.mat", "gs", 146_484, 48_828, 1500, 1.8145),
        ("mfpt/OuterRaceFault_vload_1.mat", "gs", 146_484, 48_828, 1500, 0.99034),
        ("sqv/IF_1/REC3603_ch2.txt", "vibration", 37_888, 25_600, None, 0.0050779),
        ("sqv/IF_1/REC3603_ch3.txt", "tacho", 37_888, 25_600, None, 0.0057117),
    ],
)
def test_real_files(recordings_folder, name, channels, samples, rate, rpm, rms):
    recording = jb.read(recordings_folder / name)
    assert (list(recording.channels), recording.sample_rate, recording.rpm) == (channels.split(), rate, rpm)
    first = recording.channels[channels.split()[0]]
    assert (len(first), np.sqrt(np.mean(first**2))) == (samples, pytest.approx(rms, rel=1e-4))


def test_real_files_of_one_variable(recordings_folder):
    paths = [*recordings_folder.glob("hit_sm/*"), *recordings_folder.glob("paderborn/*")]
    assert len(paths) == 10
    for path in paths:
        channels = {name: x.ravel() for name, x in scipy.io.loadmat(path).items() if name[0] != "_"}
        assert_recording(jb.read(path), channels, None)
