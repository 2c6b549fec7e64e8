"""Where compiled code and downloads are kept. A cache that cannot be used costs only time."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """The user's own cache folder. It may not exist yet, and may not be writable."""
    if chosen := os.environ.get("NCFAIR_CACHE"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("ncfair", appauthor=False)
