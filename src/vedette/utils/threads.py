"""Thread pools for work in libraries that release the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def cores() -> int:
    """The cores that this process may use."""
    return os.process_cpu_count() or 1


def parallel_map[T, U](
    work: Callable[[T], U], items: Iterable[T], workers: int, ahead: int = 4
) -> Iterator[U]:
    """Like `map`, in order, with `work` done on threads while the caller's thread fetches more items.

    At most `workers + ahead` items are held, so memory is bounded. If fetching fails, what was already
    fetched is still delivered before the error.
    """
    waiting: deque[Future[U]] = deque()
    pool = ThreadPoolExecutor(workers)
    source = iter(items)
    failure = None
    try:
        while True:
            try:
                item = next(source)
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            waiting.append(pool.submit(work, item))
            while waiting and (waiting[0].done() or len(waiting) >= workers + ahead):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
    if failure:
        raise failure
