import hashlib
import random
import sys

import pytest

from jaxbearing.data.datasets import load_dataset
from jaxbearing.errors import DataError
from tests.builders.layouts import CWRU_PAPER, write_cwru
from tfds_builders import download
from tfds_builders.catalogue import Original
from tfds_builders.cwru.builder import Cwru
from tfds_builders.errors import DatasetError
from tfds_builders.native import checksum

DATA = random.Random(0).randbytes(2**19)
ORIGINAL = Original("a.bin", hashlib.sha256(DATA).hexdigest())


@pytest.fixture
def fetch(site, tmp_path):
    site.files = {"a.bin": DATA}
    return lambda: download.fetch(ORIGINAL, lambda _: [f"{site.url}/a.bin"], tmp_path).read_bytes()


@pytest.mark.parametrize(
    ("mishaps", "ranges"),
    [
        (["busy", "busy"], [None, None, None]),
        (["cut", "cut"], [None, "bytes=262144-", "bytes=393216-"]),
        (["cut", "no ranges"], [None, "bytes=262144-"]),
    ],
)
def test_a_download_is_retried_and_resumed(site, fetch, mishaps, ranges):
    site.mishaps = mishaps
    assert fetch() == DATA
    assert [asked for _, asked in site.requests] == ranges


def test_a_download_goes_on_for_as_long_as_bytes_arrive(site, fetch):
    site.mishaps = ["cut", "busy", "busy"] * 5
    assert fetch() == DATA


def test_each_site_gets_its_attempts_and_its_own_cause(site, tmp_path):
    site.files, urls = {"mirror/a.bin": DATA}, [f"{site.url}/a.bin", f"{site.url}/mirror/a.bin"]
    site.mishaps = [None, "busy"] * 3
    with pytest.raises(DatasetError, match=r"answered 404; at 127\S+, the server answered 503$"):
        download.fetch(ORIGINAL, lambda _: urls, tmp_path)
    site.mishaps = [None, "busy", None, "cut", "cut", "busy"]
    assert download.fetch(ORIGINAL, lambda _: urls, tmp_path).read_bytes() == DATA


def test_a_server_that_never_gets_further_is_given_up(site, fetch):
    site.mishaps = ["cut without ranges"] * 9
    with pytest.raises(DatasetError, match="broke off"):
        fetch()
    assert len(site.requests) == 4


def test_only_web_addresses_are_opened(tmp_path):
    (tmp_path / "local").write_bytes(DATA)
    with pytest.raises(DatasetError, match="not a web address"):
        download.fetch(ORIGINAL, lambda _: [(tmp_path / "local").as_uri()], tmp_path / "into")


@pytest.mark.parametrize(
    ("module", "name", "need"),
    [("array_record", "cwru", "array-record.* Windows"), ("unrar", "paderborn", "unrar2-cffi.* Arm")],
)
def test_a_missing_package_is_named_before_any_download(site, monkeypatch, module, name, need):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DataError, match=need):
        load_dataset(name)
    assert not site.requests


def test_a_silent_server_times_out(site, fetch, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.05)
    site.mishaps = ["stall"] * 3
    with pytest.raises(DatasetError, match="did not answer in time"):
        fetch()


@pytest.mark.parametrize("left", [DATA[:1000], DATA, b"wrong", DATA + b"long"], ids=len)
@pytest.mark.parametrize("name", ["a.bin", "a.bin.part"])
def test_whatever_an_earlier_run_left_is_checked(fetch, tmp_path, name, left):
    (tmp_path / name).write_bytes(left)
    assert fetch() == DATA


def test_a_wrong_checksum_is_refused_and_nothing_kept(site, fetch, tmp_path):
    site.files["a.bin"] = DATA[::-1]
    with pytest.raises(DatasetError, match="wrong checksum"):
        fetch()
    assert not list(tmp_path.glob("a.bin*"))


def test_git_blob_ids_are_those_of_git(tmp_path):
    (tmp_path / "a").write_bytes(b"hello\n")
    assert checksum(tmp_path / "a", git_blob=True) == "ce013625030ba8dba906f756967f9e9ca394464a"


def test_only_what_is_needed_is_fetched_and_only_once(tmp_path, site, publish):
    site.files = publish(Cwru, write_cwru(tmp_path / "source", (*CWRU_PAPER, 106), duration=0.01))
    held_back = site.files.pop("234.mat")
    with pytest.raises(DataError, match=r"answered 404\. Try again, or get 234\.mat from"):
        load_dataset("cwru")
    site.files["234.mat"] = held_back
    assert len(load_dataset("cwru")) == len(load_dataset("cwru")) == 10
    assert [path for path, _ in site.requests] == [f"{number}.mat" for number in (*CWRU_PAPER, 234, 234, 234)]


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("cwru", r"97\.mat, .*234\.mat"),
        ("sq", r"Normal Condition/REC3635_ch2\.txt, .*Outer_3/REC3470_ch2\.txt"),
        ("paderborn", r"K001\.rar, .*KI21\.rar"),
        ("ottawa", r"1_Healthy/H_1_0\.mat, .*C_16_2\.mat"),
    ],
)
def test_without_a_network_the_message_says_what_to_get_and_where(name, files):
    with pytest.raises(DataError, match=rf"^[^\n]*connection failed.* get {files} from http.*source$"):
        load_dataset(name)
