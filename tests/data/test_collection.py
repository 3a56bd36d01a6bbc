import csv
import shutil

import numpy as np
import pytest

from jaxbearing.bearings import CATALOGUE, Geometry
from jaxbearing.data.collection import UnlabelledFolderError, read_collection
from jaxbearing.errors import DataError

MANIFEST = """\
file,label,bearing,condition,rpm,geometry,sample_rate,channel
inner/1.csv,inner race,B1,light,1797.5,6205,12000,b a
normal/1.csv,normal,B2,heavy,1500,8 6.75 28.55 0,25600,b
"""


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        samples = np.random.default_rng(list(name.encode())).normal(size=(50, 2))
        np.savetxt(folder / name, samples, delimiter=",", header="a,b", comments="")


@pytest.fixture
def folder(tmp_path):
    write(tmp_path, "inner/1.csv", "inner/day 2/1.csv", "normal/1.csv")
    return tmp_path


def test_sub_folders_are_classes(folder, caplog):
    for stray in (".DS_Store", "README", "inner/Thumbs.db", "inner/._1.csv", "__MACOSX/x", "inner/rig.png"):
        (folder / stray).parent.mkdir(exist_ok=True)
        (folder / stray).write_bytes(bytes(range(50)))
    (folder / "normal/notes.txt").write_text("Greased on 3 May.\nRan for 2 hours at 900 rpm.\n")
    (folder / "normal/loop").symlink_to(folder)
    recordings = read_collection(folder, sample_rate=8000)
    assert [(r.source, r.label, r.sample_rate) for r in recordings] == [
        (str(folder / name), name.split("/")[0], 8000)
        for name in ("inner/1.csv", "inner/day 2/1.csv", "normal/1.csv")
    ]
    assert "rig.png" in caplog.text and "notes.txt" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: write(f, "loose.csv"), "no class holds 'loose.csv'"),
        (lambda f: (f / "outer").mkdir(), "no recordings are in 'outer'"),
        (lambda f: (f / "inner/2.csv").write_text("a,b\n"), r"2\.csv: has no table"),
        (lambda f: (f / "inner/2.txt").write_text("0.1\nNaN\n0.3\n"), r"2\.txt: row 2"),
        (
            lambda f: shutil.copy(f / "inner/1.csv", f / "normal/2.csv"),
            r"2\.csv \(normal\) is the same .*\(inner\)",
        ),
        (
            lambda f: np.save(
                f / "inner/2.npy", np.loadtxt(f / "inner/1.csv", "f4", delimiter=",", skiprows=1)
            ),
            "is the same recording",
        ),
        (
            lambda f: [(f / "inner").rename(f / "train"), (f / "normal").rename(f / "test")],
            "sides of a split",
        ),
    ],
)
def test_unfit_folders(folder, change, message):
    change(folder)
    with pytest.raises(DataError, match=message):
        read_collection(folder)


@pytest.mark.parametrize(
    "content",
    [
        MANIFEST.encode(),
        MANIFEST.replace(",", "\t").encode("utf-16"),
        MANIFEST.replace(",", ";").replace("1797.5", "1 797,5").replace("6.75", "6,75").encode(),
        MANIFEST.replace("/", "\\").replace("\n", "\r\n").encode("utf-8-sig"),
        ("Pump tests, 2024,,\n\n" + MANIFEST.replace("\n", "\n,,,\n")).encode(),
        MANIFEST.replace("file,label,bearing", "File Name, Class, Bearing ID").encode(),
        MANIFEST.replace("sample_rate", "Sample rate (kHz)")
        .replace("12000", "12")
        .replace("25600", "25.6")
        .encode(),
        MANIFEST.replace("12000", '"12,000"').replace("25600", "25.6 kHz").replace("b a", '"B, A"').encode(),
    ],
)
def test_manifests_as_spreadsheets_save_them(folder, content):
    (folder / "list.csv").write_bytes(content)
    recordings = read_collection(folder / "list.csv")
    assert [
        (r.source, r.label, r.bearing, r.condition, r.rpm, r.geometry, r.sample_rate, list(r.channels))
        for r in recordings
    ] == [
        (
            str(folder / "inner/1.csv"),
            "inner race",
            "B1",
            "light",
            1797.5,
            CATALOGUE["6205"],
            12_000,
            ["b", "a"],
        ),
        (
            str(folder / "normal/1.csv"),
            "normal",
            "B2",
            "heavy",
            1500,
            Geometry(8, 6.75, 28.55),
            25_600,
            ["b"],
        ),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("normal/1.csv", "inner/../inner/1.csv", "row 3: .* is the same recording"),
        ("normal/1.csv", "absent.csv", r"row 3: .*absent\.csv: No such file"),
        (",normal,", ",,", "row 3: has no label"),
        ("B2", "b1", "the bearing 'b1' is also spelled 'B1'"),
        ("1500", "1.500", "the rpm '1.500' is unclear"),
        ("12000", "12.000", "the sample rate '12.000' is unclear"),
        ("6205", "6206", "the geometry '6206' is unclear"),
        ("8 6.75 28.55", "8 28.55 6.75", "row 3: .* is impossible"),
        ("b a", "c", "has no channel 'c'; choose from 'a', 'b'"),
        ("b a", "b,a", "row 2: has more cells than the header"),
        ("condition", "class", "'label', 'class' mean the same"),
        ("label", "kind", "no header with the columns 'file' and 'label'"),
        ("normal,", "Außen,", "save it as 'CSV UTF-8'"),
    ],
)
def test_unfit_manifests(folder, old, new, message):
    (folder / "list.csv").write_bytes(MANIFEST.replace(old, new).encode("cp1252"))
    with pytest.raises(DataError, match=message):
        read_collection(folder / "list.csv")


def test_a_folders_own_manifest(folder, caplog):
    (folder / "manifest.csv").write_text(MANIFEST)
    assert [recording.bearing for recording in read_collection(folder)] == ["B1", "B2"]
    assert "does not list 'inner/day 2/1.csv'" in caplog.text
    with pytest.raises(DataError, match="12000 Hz by the manifest but 8000 Hz by the rate given"):
        read_collection(folder, sample_rate=8000)


def save_draft(folder):
    with pytest.raises(UnlabelledFolderError, match=r"save it as \S+manifest\.csv") as error:
        read_collection(folder)
    draft = str(error.value).partition("\n")[2]
    (folder / "manifest.csv").write_text(draft, encoding="utf-8")
    return draft


def test_a_drafted_manifest_works_and_holds_no_formula(tmp_path):
    labels = {"=1+1_1.csv": "=1+1", "@a.csv": "@a", 'a, "b" (2).csv': 'a, "b"', "内圈_900_1.csv": "内圈"}
    write(tmp_path, *labels)
    assert not [
        cell for row in csv.reader(save_draft(tmp_path).splitlines()) for cell in row if cell[0] in "=+-@"
    ]
    assert {r.source: r.label for r in read_collection(tmp_path)} == {
        str(tmp_path / name): label for name, label in labels.items()
    }


def test_the_draft_for_hit_sm(recordings_folder, tmp_path):
    for path in recordings_folder.glob("hit_sm/*"):
        (tmp_path / path.name).symlink_to(path)
    save_draft(tmp_path)
    labels = [recording.label for recording in read_collection(tmp_path / "manifest.csv", sample_rate=51_200)]
    assert labels == ["IR2", "IR5", "IR8", "Normal", "OR2", "OR5", "OR8"]


def test_a_manifest_s_rate_with_a_thousands_point_is_refused(tmp_path):
    (tmp_path / "manifest.csv").write_text("file;label;sample_rate\na.csv;inner;12.800 Hz\n")
    with pytest.raises(DataError, match=r"row 2: the sample rate '12\.800 Hz' is unclear"):
        read_collection(tmp_path)
