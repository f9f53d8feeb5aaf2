"""Baseline: mpi4py.futures maps a function that does nothing. Prints the time of a task for each chunk size.

    python3 -m mpi4py.futures tasks.py SECONDS
"""

import sys
import time

from mpi4py.futures import MPIPoolExecutor


def empty(value: int) -> int:
    return value


def run(pool: MPIPoolExecutor, tasks: int, chunk: int) -> float:
    """Return the time that some tasks take, with a look at each result."""
    start = time.perf_counter()
    for index, result in enumerate(pool.map(empty, range(tasks), chunksize=chunk)):
        assert result == index, "a result is wrong"
    return time.perf_counter() - start


def main(seconds: float) -> None:
    with MPIPoolExecutor() as pool:
        run(pool, 1, 1)  # makes the connections
        for chunk in (1, 10, 100, 1_000, 10_000, 100_000):
            chunks = 4  # Several chunks let the worker and the master overlap.
            while (took := run(pool, chunks * chunk, chunk)) < seconds:
                chunks = int(chunks * min(1.2 * seconds / took, 10)) + 1
            print(f"BenchmarkTasks/chunk={chunk} {chunks * chunk} {took * 1e9 / (chunks * chunk):.2f} ns/op")


if __name__ == "__main__":  # The workers import this file too.
    main(float(sys.argv[1]))
