import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from tfds_builders import download
from tfds_builders.catalogue import Original
from tfds_builders.cwru.builder import Cwru
from tfds_builders.native import checksum
from tfds_builders.ottawa.builder import Ottawa
from tfds_builders.paderborn.builder import Paderborn
from tfds_builders.sq.builder import Sq

LOOPBACK = "127.0.0.1"


def _point_builders_at(url, monkeypatch):
    for builder in (Cwru, Ottawa, Paderborn, Sq):
        monkeypatch.setattr(builder, "FILES_URL", url)
    monkeypatch.setattr(Paderborn, "MIRROR_URL", f"{url}/mirror")


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """Keeps every test from the user's data directory and from the network.

    Downloads go to a port of the test's own that refuses them. Any other host fails the test.
    """
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(download, "PAUSES_SECONDS", (0, 0, 0))

    def loopback_only(function, host_of):
        def guarded(*args, **kwargs):
            if host_of(args) != LOOPBACK:
                pytest.fail(f"tried to reach {host_of(args)}")
            return function(*args, **kwargs)

        return guarded

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only(socket.getaddrinfo, lambda args: args[0]))
    monkeypatch.setattr(socket.socket, "connect", loopback_only(socket.socket.connect, lambda a: a[1][0]))
    with socket.socket() as refusing:
        refusing.bind((LOOPBACK, 0))
        _point_builders_at(f"http://{LOOPBACK}:{refusing.getsockname()[1]}", monkeypatch)
        yield tmp_path / "data"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server, unquote(self.path).lstrip("/")
        site.requests.append((path, self.headers["Range"]))
        mishap = site.mishaps.pop(0) if site.mishaps else None
        body = site.files.get(path)
        resumes = self.headers["Range"] and mishap not in ("no ranges", "cut without ranges")
        start = int(self.headers["Range"][6:-1]) if resumes else 0
        if mishap == "stall":
            site.closing.wait()
        elif "urllib" in self.headers["User-Agent"] or self.headers["Accept"] == "*/*":  # or it is requests
            self.send_error(403)
        elif body is None or mishap == "busy" or start >= len(body):
            self.send_error(404 if body is None else 503 if mishap else 416)
        else:
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body) - start))
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(body[start : (start + len(body)) // 2 if "cut" in (mishap or "") else None])

    def log_message(self, *args):
        pass


@pytest.fixture
def site(data_dir, monkeypatch):
    """A server of `files`, which logs `requests` and meets the first of them with `mishaps`."""
    with ThreadingHTTPServer((LOOPBACK, 0), _Handler) as server:
        server.files, server.requests, server.mishaps, server.closing = {}, [], [], threading.Event()
        server.url = f"http://{LOOPBACK}:{server.server_port}"
        _point_builders_at(server.url, monkeypatch)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def publish(monkeypatch):
    """Makes the files in a folder a builder's originals, and gives their bytes by path."""

    def publish(builder, folder):
        originals, files = [], {}
        for original in builder.ORIGINALS:
            if (path := folder / original.path).exists():
                files[original.path] = path.read_bytes()
                digest = checksum(path, git_blob=original.is_git_blob)
                originals.append(Original(original.path, digest, original.size and path.stat().st_size))
            else:
                originals.append(original)
        monkeypatch.setattr(builder, "ORIGINALS", originals)
        return files

    return publish
