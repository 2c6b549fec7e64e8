"""What goes to a terminal: colour, errors and progress."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from ncfair import progress
from ncfair.wording import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.5


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_color(stream: TextIO | None) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


def show_error(message: str) -> None:
    message = "\n".join(map(printable, message.split("\n")))
    if not message.startswith("error: "):
        message = f"error: {message}"
    if wants_color(sys.stderr):
        message = re.sub(r"(?m)^error:|\^+$", "\x1b[1;31m\\g<0>\x1b[0m", message)
        message = re.sub(r"(?m)^( += )?help:", "\x1b[1;36m\\g<0>\x1b[0m", message)
    with suppress(OSError):
        print(message, file=sys.stderr)


class _Bar:
    """Appears only once work has gone on for a while, so that quick runs never load rich."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._shown: Progress | None = None

    def update(self, task: str, share_done: float | None) -> None:
        if share_done is not None and share_done >= 1:
            self.close()
        elif time.monotonic() - self._started >= _QUIET_SECONDS:
            bar = self._shown = self._shown or self._open()
            total = None if share_done is None else 1
            if not bar.tasks or (bar.tasks[0].description, bar.tasks[0].total) != (task, total):
                for old in bar.task_ids:
                    bar.remove_task(old)
                bar.add_task(task, total=total)
            bar.update(bar.task_ids[0], completed=share_done or 0)

    @staticmethod
    def _open() -> "Progress":
        from rich import progress as columns
        from rich.console import Console

        bar = columns.Progress(
            columns.TextColumn("{task.description}", markup=False),
            columns.BarColumn(),
            columns.TaskProgressColumn(),
            columns.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bar.start()
        return bar

    def close(self) -> None:
        if self._shown is not None:
            self._shown.stop()
            self._shown = None


@contextmanager
def progress_bar() -> Iterator[None]:
    bar = _Bar()
    token = progress.listener.set(bar.update if is_terminal(sys.stderr) else None)
    try:
        yield
    finally:
        progress.listener.reset(token)
        bar.close()
