"""All cores, from a pool that lives for one call, so that it is safe under threads and forks."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from ncfair.data.cores import core_count as core_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def slices(size: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def parallel_map(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Like `map`: results, and the first error, come in order. Only a few items are in flight."""
    failures: list[Exception] = []

    def until_failure() -> Generator[Item, None, None]:
        # An error in making an item waits for those of the items before it.
        try:
            yield from items
        except Exception as error:
            failures.append(error)

    remaining, threads = until_failure(), core_count()
    first = list(islice(remaining, 2))
    if len(first) < 2 or threads == 1:
        yield from map(work, chain(first, remaining))
    else:
        pool = ThreadPoolExecutor(threads)
        try:
            running = deque[Future[Result]](pool.submit(work, first.pop(0)) for _ in range(2))
            for item in remaining:
                running.append(pool.submit(work, item))
                if len(running) >= 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
    if failures:
        raise failures[0]
