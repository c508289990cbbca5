"""Downloads a Proben1 file, and checks it against its pinned checksum."""

import hashlib
from functools import partial
from pathlib import Path

import requests

from fairtrial.files import file_digest
from fairtrial.processes import Worker, start_clock
from fairtrial.tables.sources.attempts import StepFailed, attempt, downloading, given_or_new
from fairtrial.tables.sources.listings import proben1_files

PUBLIC_URL = "https://raw.githubusercontent.com/jeffheaton/proben1/1c63a400c5811fdd924510e08ccdba631d118c96"


def download_proben1(name: str, target: Path, url: str | None, timeout: float, worker: Worker | None = None) -> None:
    pinned = proben1_files()[name]
    address = f"{(url or PUBLIC_URL).rstrip('/')}/{pinned.path}"

    def is_there() -> bool:
        return target.is_file() and file_digest(target) == pinned.sha256

    if is_there():
        return
    with downloading(f"Proben1's {name} from {address}", target) as scratch, given_or_new(worker) as worker:
        if is_there():  # another process held the lock
            return
        attempt(worker, [partial(save_verified, address, pinned.sha256, pinned.size, scratch / "file")], timeout)
        (scratch / "file").replace(target)


def save_verified(address: str, sha256: str, size: int, path: Path) -> None:
    """One attempt, in a worker, which is stopped at the deadline."""
    start_clock()
    content = b""
    with requests.get(address, stream=True) as response:
        if response.status_code != 200:
            raise StepFailed(f"HTTP {response.status_code} {response.reason}", final=response.status_code in (404, 410))
        for chunk in response.iter_content(1 << 16):
            content += chunk
            if len(content) > size:
                raise StepFailed(f"the reply is longer than the pinned {size} bytes, so its checksum cannot match")
    if hashlib.sha256(content).hexdigest() != sha256:
        raise StepFailed(f"the reply ({len(content)} bytes, of {size} expected) does not match the pinned checksum")
    path.write_bytes(content)
