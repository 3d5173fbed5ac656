import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from optuna_swarm.data import NAMED_SETS, DataError, read
from optuna_swarm.data.named import CACHE_VARIABLE, Download


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Serve a folder on the loopback address, with an empty cache and no proxy."""
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(folder):
        server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}/"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def faces(photos, zipped, serve, monkeypatch):
    """Point the name "orl" at a small zip, and return the zip."""
    archive = zipped(photos("s1/1.pgm", "s1/2.pgm", "s2/1.pgm", "s2/2.pgm"))
    checksums = {archive.name: hashlib.sha256(archive.read_bytes()).hexdigest()}
    monkeypatch.setitem(NAMED_SETS, "orl", Download(serve(archive.parent), checksums))
    return archive


def test_a_named_set_is_downloaded_once(faces):
    first = read("ORL").train
    faces.unlink()
    assert first.classes == ("s1", "s2")
    assert read("orl").train.fingerprint() == first.fingerprint()


def test_a_download_that_fails_its_checksum_is_discarded(faces, tmp_path):
    faces.write_bytes(b"something else")
    with pytest.raises(DataError, match="fails its checksum"):
        read("orl")
    assert not list((tmp_path / "cache" / "orl").iterdir())


def test_a_failed_download_says_where_to_put_the_file(faces):
    faces.unlink()
    with pytest.raises(DataError, match=r"Cannot download .*photos\.zip.* put the file in .*cache"):
        read("orl")


def test_a_folder_of_the_same_name_comes_first(faces, photos, tmp_path, monkeypatch):
    photos("x/1.png", "x/2.png", "y/1.png", "y/2.png", folder="orl")
    monkeypatch.chdir(tmp_path)
    assert read("orl").train.classes == ("x", "y")


@pytest.mark.parametrize(
    ("name", "folder", "count"),
    [
        ("orl", "orl_faces", 400),
        ("cmaterdb-bangla", "cmaterdb_bangla_numerals", 5000),
        ("cmaterdb-devanagari", "cmaterdb_devanagari_numerals", 2500),
    ],
)
def test_the_checksums_are_those_of_the_real_files(shared, serve, monkeypatch, name, folder, count):
    mirror = replace(NAMED_SETS[name], url=serve(shared / "data" / folder))
    monkeypatch.setitem(NAMED_SETS, name, mirror)
    assert len(read(name).train) == count
