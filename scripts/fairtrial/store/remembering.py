"""What follows from a source file's bytes alone, kept in the user's cache folder for later processes."""

import marshal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fairtrial.files import bytes_digest, user_cache


def remembered(work: Callable[[], Any], *causes: bytes) -> Any:
    """`causes` are all that the value depends on, beside Python itself. It must be one that `marshal` takes."""
    key = bytes_digest(repr([sys.version, sys.flags.optimize, *map(bytes_digest, causes)]).encode())
    name = f"sources/{key}.remembered"
    with suppress(OSError, RuntimeError):  # The second is for a user with no home.
        checksum, _, content = (user_cache() / name).read_bytes().partition(b" ")
        if checksum == bytes_digest(key.encode() + content).encode():
            return marshal.loads(content)
    content = marshal.dumps(value := work())
    with suppress(OSError, RuntimeError):  # The checksum tells a write that broke off, or two at once.
        (path := user_cache() / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes_digest(key.encode() + content).encode() + b" " + content)
    return value
