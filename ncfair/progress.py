"""Progress of long work. Silent unless the command line has set a listener."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[str, float | None], None] | None] = ContextVar(
    "listener", default=None
)


def report_progress(task: str, share_done: float | None) -> None:
    """Call from the thread that started the work. None: the total is not known."""
    if (listen := listener.get()) is not None:
        listen(task, share_done)
