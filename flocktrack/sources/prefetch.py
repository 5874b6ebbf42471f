"""Run an iterator ahead on its own thread."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from queue import Empty, Queue
from typing import Generic, TypeVar

T = TypeVar("T")
BATCHES = 4


class Prefetch(Generic[T]):
    """Starts at once and keeps about `capacity` items ready. They cross in batches, as waking a thread is costly."""

    def __init__(self, items: Generator[T, None, None], capacity: int) -> None:
        self._batch_size = max(1, capacity // (BATCHES + 2))  # each thread also has a batch in hand
        self._queue: Queue[list[T] | BaseException | None] = Queue(min(BATCHES, max(1, capacity - 2)))
        self._closed = False
        self._thread = threading.Thread(target=self._fill, args=(items,), name="flocktrack-decode", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[T]:
        try:
            while not self._closed and (batch := self._queue.get()) is not None:
                if isinstance(batch, BaseException):
                    raise batch
                yield from batch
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

    def _fill(self, items: Generator[T, None, None]) -> None:
        batch: list[T] = []
        ending = None
        try:
            with closing(items):
                for item in items:
                    if self._closed:
                        return
                    batch.append(item)
                    if len(batch) == self._batch_size:
                        self._queue.put(batch)
                        batch = []
        except BaseException as error:
            ending = error
        self._queue.put(batch)
        self._queue.put(ending)
