"""Compiled code on disk. An entry that cannot be read, or fails its checksum, is simply absent."""

from __future__ import annotations

import os
from contextlib import suppress
from hashlib import sha256

from ncfair.cache import cache_folder

_CHECKSUM_BYTES = 32


def _checksum(key: str, content: bytes) -> bytes:
    return sha256(key.encode() + content).digest()


def load(key: str) -> bytes | None:
    try:
        entry = (cache_folder() / "kernels" / key).read_bytes()
    except OSError:
        return None
    content = entry[_CHECKSUM_BYTES:]
    return content if entry[:_CHECKSUM_BYTES] == _checksum(key, content) else None


def save(key: str, content: bytes) -> None:
    folder = cache_folder() / "kernels"
    draft = folder / f"{key}.{os.urandom(8).hex()}.part"
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(_checksum(key, content) + content)
            draft.replace(folder / key)
        finally:
            draft.unlink(missing_ok=True)
