import hashlib
from types import SimpleNamespace

import pytest

from fairtrial.processes import Worker
from fairtrial.tables.sources import downloads
from fairtrial.tables.sources.listings import Proben1File, proben1_files
from sources_support import Reply, serving

TINY_DT = (
    b"bool_in=0\nreal_in=1\nbool_out=0\nreal_out=1\ntraining_examples=2\nvalidation_examples=1\ntest_examples=1\n"
    b"0.1 0.2\n0.3 0.4\n0.5 0.6\n0.7 0.8\n"
)


@pytest.fixture(scope="package", autouse=True)
def private_client_settings(tmp_path_factory):
    """No proxy, and not the user's own OpenML settings."""
    home = tmp_path_factory.mktemp("settings")
    (home / "openml").mkdir()
    (home / "openml" / "config").write_text("apikey=0123456789abcdef0123456789abcdef\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        patch.setenv("XDG_CONFIG_HOME", str(home))
        yield


@pytest.fixture(scope="package")
def worker(private_client_settings):
    """Shared, since each new one spends seconds importing the client."""
    with Worker() as worker:
        yield worker


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def waits(monkeypatch):
    """The pauses before attempts, noted instead of slept."""
    noted = []
    monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=noted.append))
    return noted


@pytest.fixture
def tiny(server, monkeypatch):
    """The project may not ship a Proben1 file, so one more is pinned and served."""
    pinned = Proben1File("tiny/tiny1.dt", hashlib.sha256(TINY_DT).hexdigest(), len(TINY_DT), 4, 1)
    monkeypatch.setitem(proben1_files(), "tiny1", pinned)
    server.replies["/proben1/tiny/tiny1.dt"] = [Reply(TINY_DT)]
    return TINY_DT
