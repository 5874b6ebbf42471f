"""Where jobs run. Local processes and a Dask cluster both come down to `submit`."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from flocktrack.errors import FlocktrackError

CONNECT_S = 10

Submit = Callable[..., Future[Any]]


@contextmanager
def local_workers(count: int) -> Iterator[Submit]:
    """Give a `submit` that runs jobs in `count` processes here.

    Each process is a pool of its own, so that a crash costs the one job that caused it.
    """
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    pools: dict[int, ProcessPoolExecutor] = {}

    def run(*job: Any) -> Any:
        slot = threading.get_ident()
        if slot not in pools:
            pools[slot] = ProcessPoolExecutor(1, context, _start_worker, (lifeline,))
        try:
            return pools[slot].submit(*job).result()
        except Exception:
            pools.pop(slot).shutdown()
            raise

    with lifeline, ThreadPoolExecutor(count) as threads:
        try:
            yield lambda *job: threads.submit(run, *job)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            held_end.close()
            threads.shutdown()
            for pool in pools.values():
                pool.shutdown()


def _start_worker(lifeline: Connection) -> None:
    def end_with_the_batch() -> None:
        with suppress(EOFError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_batch, daemon=True).start()


@contextmanager
def cluster_workers(address: str) -> Iterator[Submit]:
    """Give a `submit` that runs jobs on the Dask cluster at `address`, which hands on a dead worker's job."""
    try:
        from distributed import Client
    except ImportError:
        raise FlocktrackError('--scheduler needs Dask. In the checkout, run: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except OSError, ValueError, TypeError, AssertionError:
        raise FlocktrackError(
            f"--scheduler {address}: no Dask scheduler answers there. Give its address as tcp://HOST:PORT."
        ) from None
    with client:
        try:
            yield client.get_executor(pure=False).submit
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise FlocktrackError(
                f"--scheduler {address}: the scheduler has stopped or cannot be reached. Start it and its workers "
                "again, and run the same command to go on from here."
            ) from None
