"""Baseline: mpi4py's send and recv of a small dictionary, back and forth. Prints the time one way.

    values.py SECONDS
"""

import sys

from mpi4py import MPI


def bounce(world: MPI.Comm, rounds: int) -> float:
    """Return the time that the slower rank takes for some round trips."""
    value, first, peer = {"ID": 7, "Name": "seven", "Values": [1.0, 2.0, 3.0]}, world.rank == 0, 1 - world.rank
    send, recv = world.send, world.recv
    world.Barrier()
    start = MPI.Wtime()
    for _ in range(rounds):
        if first:
            send(value, peer)
        recv(source=peer)
        if not first:
            send(value, peer)
    return world.allreduce(MPI.Wtime() - start, MPI.MAX)


def main(seconds: float) -> None:
    world, rounds = MPI.COMM_WORLD, 2
    assert world.size == 2, "two ranks are needed"
    bounce(world, 1)  # makes the connections
    while (took := bounce(world, rounds)) < seconds:
        rounds = int(rounds * min(1.2 * seconds / took, 10)) + 1
    if world.rank == 0:
        print(f"BenchmarkValuePingPong {2 * rounds} {took * 1e9 / (2 * rounds):.2f} ns/op")


main(float(sys.argv[1]))
