"""Where compiled code and downloads are kept. A cache that cannot be used costs only time."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    """The user's own cache folder. It may not exist yet, and may not be writable."""
    if chosen := os.environ.get("NCFAIR_CACHE"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("ncfair", appauthor=False)


def _checksum(key: str, content: bytes) -> bytes:
    return sha256(key.encode() + content).digest()


def recall(key: str) -> bytes | None:
    """An entry that cannot be read, or fails its checksum, is simply absent."""
    try:
        entry = (cache_folder() / key).read_bytes()
    except OSError:
        return None
    content = entry[_CHECKSUM_BYTES:]
    return content if entry[:_CHECKSUM_BYTES] == _checksum(key, content) else None


def remember(key: str, content: bytes) -> None:
    path = cache_folder() / key
    draft = path.with_name(f"{path.name}.{os.urandom(8).hex()}.part")
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(_checksum(key, content) + content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
