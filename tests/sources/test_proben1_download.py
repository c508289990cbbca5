import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from fairtrial.errors import UserError
from fairtrial.processes import Worker
from sources_support import BAD_GATEWAY, HANG, NOT_FOUND, Reply, download, files_in, origin_of, read
from support import REAL_DATA, needs_real_data

ADDRESS = "/proben1/tiny/tiny1.dt"
pytestmark = pytest.mark.usefixtures("waits")


def test_a_download_is_kept_and_is_the_same_data_in_a_mirror(server, tiny, worker, tmp_path):
    origin = origin_of(server.shared(), tmp_path, proben1="tiny1")
    download(origin, worker)
    download(origin, worker)
    assert server.requests == [ADDRESS]
    assert files_in(tmp_path) == ["proben1/tiny1.dt"]
    assert read(origin).target.tolist() == [0.2, 0.4, 0.6, 0.8]
    mirrored = origin_of(server.shared(mirror=str(tmp_path)), tmp_path / "other", proben1="tiny1")
    assert (mirrored.identity, mirrored.download) == (origin.identity, None)


def test_a_file_damaged_on_disk_is_fetched_again(server, tiny, worker, tmp_path):
    origin = origin_of(server.shared(), tmp_path, proben1="tiny1")
    download(origin, worker)
    Path(origin.file).write_bytes(tiny.replace(b"0.8", b"0.9"))
    download(origin, worker)
    assert Path(origin.file).read_bytes() == tiny


def test_passing_faults_are_retried_after_growing_pauses(server, tiny, worker, waits, tmp_path):
    server.fail_first(ADDRESS, BAD_GATEWAY, Reply(tiny, manner="cut"), Reply(tiny.replace(b"0.8", b"0.9")))
    download(origin_of(server.shared(), tmp_path, proben1="tiny1"), worker)
    assert (tmp_path / "proben1" / "tiny1.dt").read_bytes() == tiny
    assert waits == [0, 1, 2, 4]


@pytest.mark.parametrize(
    ("reply", "cause", "requests"),
    [
        (NOT_FOUND, "HTTP 404", 1),
        (BAD_GATEWAY, "HTTP 502", 4),
        (Reply(b"<html>Log in to the network</html>"), "does not match the pinned checksum", 4),
        (Reply(bytes(200_000)), "longer than the pinned", 4),
    ],
)
def test_a_lasting_fault_is_named_and_leaves_no_file(server, tiny, worker, tmp_path, reply, cause, requests):
    server.replies[ADDRESS] = [reply]
    with pytest.raises(UserError, match=f"Proben1's tiny1.*{cause}"):
        download(origin_of(server.shared(), tmp_path, proben1="tiny1"), worker)
    assert (files_in(tmp_path), len(server.requests)) == ([], requests)


def test_the_deadline_ends_a_silent_and_a_dripping_reply(server, tiny, tmp_path):
    server.replies[ADDRESS] = [HANG, Reply(bytes(10**6), manner="drip"), BAD_GATEWAY]
    before = psutil.Process().children()
    with pytest.raises(UserError, match=r"tiny1.*timed out after 1 s.*4 attempts"):
        download(origin_of(server.shared(download_timeout=1), tmp_path, proben1="tiny1"))
    assert psutil.Process().children() == before


def test_a_crashed_child_is_replaced(server, tiny, tmp_path):
    server.fail_first(ADDRESS, HANG)
    before = set(psutil.Process().children())
    with ThreadPoolExecutor() as pool:
        done = pool.submit(download, origin_of(server.shared(), tmp_path, proben1="tiny1"))
        assert server.hanging.wait(120)
        (process,) = set(psutil.Process().children()) - before
        process.kill()
        done.result()
    assert (tmp_path / "proben1" / "tiny1.dt").read_bytes() == tiny


def test_two_downloads_at_once_make_one_request(server, tiny, tmp_path):
    origin = origin_of(server.shared(), tmp_path, proben1="tiny1")
    with ThreadPoolExecutor() as pool:
        list(pool.map(download, [origin] * 3))
    assert (server.requests, Path(origin.file).read_bytes()) == ([ADDRESS], tiny)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_child_does_not_outlive_its_parent_or_keep_the_lock(server, worker, tmp_path, ending):
    server.replies["/proben1/cancer/cancer1.dt"] = [HANG, NOT_FOUND]
    origin = origin_of(server.shared(), tmp_path, proben1="cancer1")
    code = f"""import pickle, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
pickle.loads({pickle.dumps(origin.download)})(None)"""
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as parent:
        connected = server.hanging.wait(120)
        parent.send_signal(ending)
    assert connected
    assert server.hung_up.wait(120)
    with pytest.raises(UserError, match="HTTP 404"):
        download(origin, worker)


def test_a_folder_that_cannot_be_written_is_named(server, tiny, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=r"tiny1.*file/proben1/tiny1\.dt: Not a directory"):
        download(origin_of(server.shared(), tmp_path / "file", proben1="tiny1"))


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limit on the size of files")
def test_running_out_of_room_is_not_retried(server, tiny, tmp_path):
    before = set(psutil.Process().children())
    with Worker() as worker:
        download(origin_of(server.shared(), tmp_path / "roomy", proben1="tiny1"), worker)
        (process,) = set(psutil.Process().children()) - before
        process.rlimit(psutil.RLIMIT_FSIZE, (10, 10))
        with pytest.raises(UserError, match="File too large"):
            download(origin_of(server.shared(), tmp_path / "full", proben1="tiny1"), worker)
    assert (files_in(tmp_path / "full"), len(server.requests)) == ([], 2)


@needs_real_data
def test_a_real_file_passes_its_pinned_checksum(server, worker, tmp_path):
    server.replies["/proben1/heart/heartc1.dt"] = [Reply((REAL_DATA / "proben1" / "heartc1.dt").read_bytes())]
    origin = origin_of(server.shared(), tmp_path, proben1="heartc1")
    download(origin, worker)
    assert read(origin).features.shape == (303, 35)
