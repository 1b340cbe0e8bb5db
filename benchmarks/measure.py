"""What a command or a function costs, in a process of its own, and how that is reported."""

import os
import pickle
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
MAXRSS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10

# A child's peak memory starts at its parent's, so a small process stands between them.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(["bash", "-eo", "pipefail", "-c", sys.argv[1]], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status)
"""


class Cost(NamedTuple):
    """Processor and clock seconds, and the peak MiB of memory and of ivlib's cache."""

    seconds: float
    clock: float
    memory: float
    disk: float = 0.0

    def then(self, other: Cost) -> Cost:
        peaks = max(self.memory, other.memory), max(self.disk, other.disk)
        return Cost(self.seconds + other.seconds, self.clock + other.clock, *peaks)

    def less(self, other: Cost) -> Cost:
        return self._replace(seconds=self.seconds - other.seconds, clock=self.clock - other.clock)


class Line(NamedTuple):
    """A line of the results. `ratio` is how many times faster ivlib is, and `share` is of the matrix-product rate."""

    work: str
    side: str
    cost: Cost
    ratio: float | None = None
    target: float | None = None
    share: float | None = None
    note: str = ""


def against(ours: Line, side: str, cost: Cost, target: float | None, note: str = "") -> Line:
    """A peer's line for the same work."""
    return Line(ours.work, side, cost, cost.seconds / ours.cost.seconds, target, note=note)


def run(command: str, folder: Path, threads: int = 1) -> Cost:
    """Run shell commands in a folder, which also holds ivlib's cache."""
    cache, log, disk = folder / "cache", folder / "log", 0.0
    settings = {"IVLIB_CACHE": str(cache), "PYTHONPATH": str(Path(__file__).parents[1])}
    environment = os.environ | settings | dict.fromkeys(THREAD_SETTINGS, str(threads))
    launch = [sys.executable, "-S", "-c", LAUNCHER, command]
    with (
        log.open("w") as errors,
        subprocess.Popen(launch, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                report = process.communicate(timeout=5)[0]
            disk = max(disk, _mebibytes(cache))
    if process.returncode:
        raise SystemExit(f"{command}\nfailed:\n{log.read_text()[-2000:]}")
    seconds, clock, memory = map(float, report.split())
    return Cost(seconds, clock, memory / MAXRSS_PER_MIB, disk)


def ivlib(arguments: str, folder: Path, threads: int = 1) -> Cost:
    """Run the `ivlib` command."""
    return run(f"{shlex.quote(sys.executable)} -m ivlib {arguments}", folder, threads)


def call(folder: Path, function: Callable[..., Any], *arguments: Any) -> tuple[Cost, Any]:
    """The cost of a new process that calls a function, and what the function returns."""
    (folder / "job").write_bytes(pickle.dumps((function, arguments)))
    cost = run(f"{shlex.quote(sys.executable)} -m benchmarks.measure", folder)
    return cost, pickle.loads((folder / "job").read_bytes())


def timed(folder: Path, function: Callable[..., Any], *arguments: Any) -> tuple[Cost, Any]:
    """Like `call`, but the time is the function's alone: the best of up to five calls, after one to warm up."""
    whole, (seconds, clock, result) = call(folder, _repeat, function, arguments)
    return whole._replace(seconds=seconds, clock=clock), result


def _repeat(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[float, float, Any]:
    function(*arguments)
    times: list[tuple[float, float]] = []
    while len(times) < 5 and sum(seconds for seconds, _ in times) < 2:
        result, seconds, clock = None, time.process_time(), time.perf_counter()  # the last result is freed first
        result = function(*arguments)
        times.append((time.process_time() - seconds, time.perf_counter() - clock))
    return *min(times), result


def _mebibytes(folder: Path) -> float:
    size = 0
    for parent, _, names in os.walk(folder):
        with suppress(FileNotFoundError):  # entries come and go while the command runs
            size += sum(os.path.getsize(os.path.join(parent, name)) for name in names)
    return size / 2**20


if __name__ == "__main__":
    job, given = pickle.loads(Path("job").read_bytes())
    with open("job", "wb") as file:
        pickle.dump(job(*given), file)
