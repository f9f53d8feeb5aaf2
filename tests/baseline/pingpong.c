/* Baseline: MPI_Send and MPI_Recv back and forth at MPI_THREAD_MULTIPLE. Prints the time one way.
 *
 *   pingpong SECONDS BYTES */
#include "harness.h"
#include <string.h>

static int bytes;
static char *out, *in;

static void bounce(int thread, long rounds)
{
    for (long round = 0; round < rounds; round++) {
        if (rank == 0)
            MPI_Send(out, bytes, MPI_BYTE, 1, thread, MPI_COMM_WORLD);
        MPI_Recv(in, bytes, MPI_BYTE, 1 - rank, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            MPI_Send(out, bytes, MPI_BYTE, 0, thread, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    require(argc == 3, "usage: pingpong SECONDS BYTES");
    bytes = atoi(argv[2]);
    require(bytes >= 1, "BYTES is out of range");
    require(posix_memalign((void **)&out, 4096, bytes) == 0 && posix_memalign((void **)&in, 4096, bytes) == 0,
            "out of memory");
    memset(out, 1, bytes);
    measure("PingPong", bounce, 1, 2, atof(argv[1]));
    free(out);
    free(in);
    return stop();
}
