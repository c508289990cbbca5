"""Seeds made from names, never from positions, so that adding or reordering things moves no other result."""

import hashlib
import json


def derive_seed(*names: str | int) -> int:
    """A seed below 2³¹, which every library accepts."""
    return int.from_bytes(hashlib.sha256(json.dumps(names).encode()).digest()[:4]) >> 1
