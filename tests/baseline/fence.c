/* Baseline: rank 0 puts or gets each of 10,000 blocks of rank 1's window, and both fence. Prints the time
 * for each access.
 *
 *   fence SECONDS put|get BYTES */
#include "harness.h"
#include <string.h>

enum { ACCESSES = 10000 };

static int ints, put;
static int *mine;
static MPI_Win win;

static void epochs(int thread, long rounds)
{
    (void)thread;
    int source = (rank == 0) == put, last = ACCESSES * ints - 1;
    if (source)
        mine[0] = mine[last] = (int)rounds;
    MPI_Win_fence(0, win);
    for (long round = 0; round < rounds; round++) {
        for (int at = 0; rank == 0 && at <= last; at += ints) {
            if (put)
                MPI_Put(mine + at, ints, MPI_INT, 1, at, ints, MPI_INT, win);
            else
                MPI_Get(mine + at, ints, MPI_INT, 1, at, ints, MPI_INT, win);
        }
        MPI_Win_fence(0, win);
    }
    require(mine[0] == (int)rounds && mine[last] == (int)rounds, "wrong payload");
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    require(argc == 4, "usage: fence SECONDS put|get BYTES");
    put = strcmp(argv[2], "put") == 0;
    ints = atoi(argv[3]) / (int)sizeof(int);
    require(ints >= 1 && ints <= 1024, "BYTES is out of range");
    size_t bytes = sizeof(int) * ACCESSES * ints;
    int *exposed;
    MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &win);
    mine = rank == 0 ? calloc(1, bytes) : exposed;
    require(mine != NULL, "out of memory");
    measure("Fence", epochs, 1, ACCESSES, atof(argv[1]));
    MPI_Win_free(&win);
    if (rank == 0)
        free(mine);
    return stop();
}
