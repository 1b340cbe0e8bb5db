"""Where chunk functions run: on this machine's threads or processes, or on a Dask cluster that shares the store."""

import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

from threadpoolctl import ThreadpoolController
from tqdm import tqdm
lazy from joblib import Parallel, cpu_count, delayed

from ivlib.errors import InputError, check_range

Results = Generator[Any]

RECORDINGS_A_PROCESS, MOST_PROCESSES = 500, 16


class Bar(tqdm):
    """A bar that only threads share. tqdm's own lock is one between processes, which a stopped kernel would leak."""


Bar.set_lock(threading.RLock())
# With `disable=None`, nothing is written unless standard error is a terminal.
terminal_bar = partial(Bar, leave=False, delay=0.5, mininterval=0.5, position=0, disable=None)


class ClusterError(InputError):
    """A cluster could not be reached, or could not finish a chunk."""


@dataclass
class Runner:
    """Maps functions over chunks. `jobs` threads share the work (default: one a core), unless `scheduler` is given.

    `bar(total=, desc=)` makes a progress bar with tqdm's interface.
    """

    jobs: int | None = None
    scheduler: str | None = None
    bar: Callable[..., Any] = terminal_bar
    processes: bool = False  # see `for_small_steps`

    def __post_init__(self) -> None:
        if self.jobs is not None:
            check_range("jobs", self.jobs, 1, 1024)

    @property
    def workers(self) -> int:
        if self.scheduler:
            return max(1, sum(self._client.nthreads().values()))
        return self.jobs or _cores()

    def local(self) -> Runner:
        """A runner for work that shares this process's memory."""
        return Runner(self.jobs, bar=self.bar)

    def for_small_steps(self, recordings: int) -> Runner:
        """A runner for work in many small steps, where threads would wait for the interpreter.

        It has processes, if there are enough recordings to repay starting them.
        """
        if self.scheduler or (count := min(self.workers, recordings // RECORDINGS_A_PROCESS, MOST_PROCESSES)) < 2:
            return self
        return Runner(count, bar=self.bar, processes=True)

    def map[Result](self, function: Callable[[Any], Result], tasks: Sequence[Any], title: str = "") -> Iterator[Result]:
        """The function's result for each task, in order. A title asks for a progress bar."""
        if not tasks:
            return
        on = self._on_cluster if self.scheduler else self._on_processes if self.processes else self._on_threads
        with (
            closing(on(function, tasks)) as results,
            self.bar(total=len(tasks), desc=title, disable=None if title else True) as bar,
        ):
            for result in results:
                bar.update()
                yield result

    def _on_threads(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> Results:
        threads = ThreadPoolExecutor(self.workers)
        with _libraries().limit(limits=1):
            try:
                yield from threads.map(function, tasks)
            finally:
                threads.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt), cancel_futures=True)

    def _on_processes(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> Results:
        parallel = Parallel(self.workers, "loky", return_as="generator", batch_size=1, max_nbytes=None)
        try:
            yield from parallel(delayed(_on_one_core)(function, task) for task in tasks)
        except BrokenExecutor as error:
            raise MemoryError from error  # the usual reason why the system kills a worker

    def _on_cluster(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> Results:
        executor = self._client.get_executor(pure=False)
        from distributed import KilledWorker

        try:
            yield from executor.map(partial(_on_one_core, function), tasks)
        except KilledWorker as error:
            raise ClusterError("a chunk killed every worker that tried it; the workers may lack memory") from error
        except CancelledError as error:
            raise ClusterError(f"the cluster at {self.scheduler} stopped before the work was done") from error

    @cached_property
    def _client(self) -> Any:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--scheduler needs Dask: install ivlib with its `all` extra") from error
        try:
            client = Client(self.scheduler, timeout=10, set_as_default=False)
            client.wait_for_workers(1, timeout=120)
        except (OSError, ValueError) as error:
            raise ClusterError(f"no Dask cluster with workers at {self.scheduler}: {error}") from error
        return client


@cache
def _cores() -> int:
    return int(cpu_count())


@cache
def _libraries() -> ThreadpoolController:
    """The BLAS libraries of NumPy and SciPy. Chunks already fill the cores, so each gets one thread."""
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


def _on_one_core[Result](function: Callable[[Any], Result], task: Any) -> Result:
    _libraries().limit(limits=1)
    return function(task)
