"""Running the `ncfair` command as a user does."""

import subprocess
import sys


def ncfair(*arguments, **keywords):
    return subprocess.run(
        [sys.executable, "-m", "ncfair", *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        **keywords,
    )
