import io
import json
import shutil
import sys
from typing import NamedTuple

import pytest

from ibgold import Endpoint, Host, read_packets
from ibgold.capture.files import read_records
from ibgold.cli.main import main
from ibgold.pytest_plugin import needs
from support.formats import MissingToolError
from support.specimens import ROOT


def _need(found, what):
    needs(None if found else f"needs {what}")


@pytest.fixture(scope="session")
def capture_file():
    path = ROOT.parent / "shared" / "data" / "infiniband.pcap"
    _need(path.is_file(), "shared/data/infiniband.pcap beside the checkout")
    return path


@pytest.fixture(scope="session")
def captured(capture_file):
    """43 packets from real hardware."""
    packets = read_packets(capture_file)
    assert len(packets) == 43
    return packets


@pytest.fixture(scope="session")
def tshark_path():
    path = shutil.which("tshark")
    _need(path, "tshark on PATH")
    return path


@pytest.fixture
def with_tools():
    """Call a function of formats.py, which may need a tool that is not installed."""

    def call(function, *arguments, **options):
        try:
            return function(*arguments, **options)
        except MissingToolError as error:
            _need(False, f"{error} on PATH")

    return call


@pytest.fixture
def active():
    """An endpoint that is Active, with LID 2."""
    endpoint = Endpoint()
    Host(lid=2).bring_up(endpoint)
    return endpoint


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="packets.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    """The records of a file with this content."""
    return lambda content: list(read_records(str(saved(content))))


class Run(NamedTuple):
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def json(self):
        return json.loads(self.raw)


@pytest.fixture
def ibgold(capsysbinary, monkeypatch, tmp_path):
    """The command, run in this process and in the folder that `saved` writes to."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        status = main([str(each) for each in arguments])
        out, err = capsysbinary.readouterr()
        return Run(status, out, err.decode())

    return run
