"""Run an iterator ahead on its own thread."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from queue import Empty, Queue


class Prefetch[T]:
    """Starts at once, and keeps up to `capacity` items ready. No item may be None."""

    def __init__(self, items: Generator[T], capacity: int) -> None:
        self._queue: Queue[T | BaseException | None] = Queue(capacity)
        self._closed = False
        self._thread = threading.Thread(target=self._fill, args=(items,), name="flocktrack-decode", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[T]:
        try:
            while not self._closed and (item := self._queue.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                yield item
        finally:
            self.close()

    def close(self) -> None:
        self._closed = True
        while self._thread.is_alive() and self._thread is not threading.current_thread():
            self._discard()
            self._thread.join(0.005)
        self._discard()
        self._queue.put(None)  # wakes a reader on another thread

    def _discard(self) -> None:
        with suppress(Empty):
            while True:
                self._queue.get_nowait()

    def _fill(self, items: Generator[T]) -> None:
        ending = None
        try:
            with closing(items):
                for item in items:
                    if self._closed:
                        return
                    self._queue.put(item)
        except BaseException as error:
            ending = error
        self._queue.put(ending)
