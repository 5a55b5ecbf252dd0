"""A limit on how deeply JSON and YAML may nest, checked before a recursive parser sees them."""

from __future__ import annotations

import numpy as np

from countpipe.errors import InputError

MAX_DEPTH = 100
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEPS = bytes.maketrans(b'[{]}"', b"\x01\x01\xff\xff\x00")


def too_deep(name: str) -> InputError:
    return InputError(f"{name} is nested more than {MAX_DEPTH} levels deep, which is the limit")


def refuse_deep_json(content: bytes, name: str) -> None:
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    # Two quotes with no bracket between them change nothing, which leaves few bytes to look at.
    steps = np.frombuffer(content.translate(_STEPS, _NOT_STRUCTURE).replace(b"\0\0", b""), np.int8)
    in_text = np.logical_xor.accumulate(steps == 0)
    # The depth moves by one at a time, so it passes the limit before it can overflow.
    if np.cumsum(steps[~in_text], dtype=np.int8).max(initial=0) > MAX_DEPTH:
        raise too_deep(name)
