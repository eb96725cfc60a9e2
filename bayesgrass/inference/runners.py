"""Where the chains run: here, in threads, or on the user's Dask cluster. The draws are the same."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import cloudpickle
import numpy as np
import scipy.linalg  # noqa: F401  (the kernels call SciPy's BLAS, which must be loaded to be limited)
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from threadpoolctl import ThreadpoolController

from bayesgrass.inference.chain import Chain

type Job = Callable[..., Chain]
type Report = Callable[[int, float], None]

_controller = cache(ThreadpoolController)


def one_blas_thread() -> Any:
    """A context in which BLAS neither fights the chains for cores nor changes the rounding."""
    return _controller().limit(limits=1, user_api="blas")


class LocalRun:
    """Chains that run when they are asked for."""

    def __init__(self, job: Job, seeds: Sequence[np.random.SeedSequence], threads: int) -> None:
        self.job, self.seeds, self.threads = job, seeds, threads

    def wait(self, finished: dict[int, Chain], report: Report) -> None:
        """Put each chain in ``finished`` as it ends."""
        stop = threading.Event()

        def run(index: int) -> None:
            def check(done: float) -> None:
                if stop.is_set():
                    raise InterruptedError
                report(index, done)

            finished[index] = self.job(self.seeds[index], check)

        with one_blas_thread(), ThreadPoolExecutor(self.threads) as pool:
            try:
                list((map if self.threads == 1 else pool.map)(run, range(len(self.seeds))))
            finally:
                stop.set()

    def cancel(self) -> None:
        """Nothing runs before `wait`."""


class ClusterRun:
    """Chains that start at once. Dask runs one again if its worker dies."""

    def __init__(self, job: Job, seeds: Sequence[np.random.SeedSequence], client: Any) -> None:
        packed = cloudpickle.dumps(job)
        self.futures = [client.submit(_run_packed, packed, seed, pure=False) for seed in seeds]

    def wait(self, finished: dict[int, Chain], report: Report) -> None:
        from distributed import as_completed

        try:
            for future in as_completed(self.futures):
                finished[self.futures.index(future)] = future.result()
                report(self.futures.index(future), 1.0)
        finally:
            self.cancel()

    def cancel(self) -> None:
        for future in self.futures:
            future.release()


def _run_packed(packed: bytes, seed: np.random.SeedSequence) -> Chain:
    job = cloudpickle.loads(packed)
    # Left in force: a worker's other threads may be in the middle of their own chains.
    one_blas_thread()
    return job(seed)


def cluster_client() -> Any:
    """The user's Dask client, or None. A task that is already on a worker stays there."""
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    try:
        distributed.get_worker()
    except ValueError:
        try:
            return distributed.default_client()
        except ValueError:
            return None
    return None


@contextmanager
def progress(chains: int, title: str, shown: bool) -> Iterator[Report]:
    """A bar with the time left, on standard error, if that is a terminal or a notebook."""
    console = Console(stderr=True)
    if not (shown and (console.is_terminal or console.is_jupyter)):
        yield lambda index, done: None
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("elapsed,"),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    options: Any = {"transient": True, "redirect_stdout": False, "speed_estimate_period": 3600}
    with Progress(*columns, console=console, **options) as bars:
        task, shares = bars.add_task(f"{title}sampling", total=chains), [0.0] * chains

        def advance(index: int, done: float) -> None:
            shares[index] = max(shares[index], done)
            bars.update(task, completed=sum(shares))

        yield advance
