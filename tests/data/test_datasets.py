import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ncfair.cli.main import run
from ncfair.data import datasets
from ncfair.errors import DataError, UsageError

ORIGINAL = b"39, State-gov\n50, Private\n\n"
TABLE = "age,workclass\n39,State-gov\n50,Private\n"
PUBLISHED = dict(datasets.DATASETS)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.content) + self.server.withheld))
        self.end_headers()
        self.wfile.write(self.server.content)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """The only address that these tests know is this server's, on loopback."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.status, server.content, server.withheld = 0, 200, ORIGINAL, 0

    def offer(dataset, content):
        server.content = content
        local = replace(
            dataset,
            address=f"http://127.0.0.1:{server.server_port}/{dataset.file_name}",
            sha256=hashlib.sha256(content).hexdigest(),
        )
        monkeypatch.setattr(datasets, "DATASETS", {"people": local})

    server.offer = offer
    offer(replace(PUBLISHED["adult"], header="age,workclass"), ORIGINAL)
    monkeypatch.setenv("NCFAIR_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_table_is_downloaded_once_and_gets_its_header(server, tmp_path, capfd):
    path = tmp_path / "datasets" / "people.csv"
    for _ in range(2):
        assert run(["datasets", "people"]) == 0
        assert capfd.readouterr() == (f"{path}\n", "")
        assert path.read_text() == TABLE
        path.write_text("damaged")
    assert server.requests == 1


def test_a_damaged_original_is_fetched_again(server):
    datasets.fetch("people").with_name("adult.data").write_text("damaged")
    assert datasets.fetch("people").read_text() == TABLE
    assert server.requests == 2


@pytest.mark.parametrize(
    ("name", "separator", "end"), [("adult", ", ", "\n"), ("german", " ", ""), ("compas", None, "")]
)
def test_the_real_tables_come_out(name, separator, end, server, real_data):
    table = (real_data / f"{name}.csv").read_bytes()
    original = table
    if separator is not None:
        original = table.partition(b"\n")[2].replace(b",", separator.encode()) + end.encode()
        assert hashlib.sha256(original).hexdigest() == PUBLISHED[name].sha256
    server.offer(PUBLISHED[name], original)
    assert datasets.fetch("people").read_bytes() == table


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"content": b"<html>Sign in"}, "does not have the SHA-256"),
        ({"status": 404}, "the answer was 404"),
        ({"withheld": 5}, "cannot download"),
    ],
)
def test_a_bad_download_is_not_kept(fault, said, server, tmp_path):
    vars(server).update(fault)
    with pytest.raises(DataError, match=said):
        datasets.fetch("people")
    assert not list((tmp_path / "datasets").iterdir())


def test_offline_it_says_what_to_put_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(DataError, match="no connection") as refusal:
        datasets.fetch("people")
    original = tmp_path / "datasets" / "adult.data"
    assert f"get {datasets.DATASETS['people'].address} " in str(refusal.value)
    assert f"save it as {original}," in str(refusal.value)
    original.write_bytes(ORIGINAL)
    assert datasets.fetch("people").read_text() == TABLE


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "datasets").touch()
    with pytest.raises(UsageError, match="NCFAIR_CACHE"):
        datasets.fetch("people")


def test_the_list_and_an_unknown_name(server, capfd):
    assert run(["datasets"]) == 0
    assert "Becker and Kohavi" in capfd.readouterr().out
    assert run(["datasets", "peple"]) == 2
    assert "there are people" in capfd.readouterr().err
    assert server.requests == 0
