/* Baseline: one blocking collective over and over at MPI_THREAD_MULTIPLE. BYTES is the size of one rank's
 * block, and the root changes with each call. Prints the time for each.
 *
 *   collective SECONDS Barrier|Bcast|Allreduce|Allgather|Alltoall|FloatAllreduce BYTES */
#include "harness.h"
#include <string.h>

static const char *const names[] = {"Barrier",   "Bcast",    "Allreduce",
                                    "Allgather", "Alltoall", "FloatAllreduce"};
static int kind, n, *out, *in;

static void repeat(int thread, long rounds)
{
    (void)thread;
    for (long round = 0; round < rounds; round++) {
        if (kind == 0)
            MPI_Barrier(MPI_COMM_WORLD);
        else if (kind == 1)
            MPI_Bcast(in, n, MPI_INT32_T, round % 2, MPI_COMM_WORLD);
        else if (kind == 2)
            MPI_Allreduce(out, in, n, MPI_INT32_T, MPI_SUM, MPI_COMM_WORLD);
        else if (kind == 3)
            MPI_Allgather(out, n, MPI_INT32_T, in, n, MPI_INT32_T, MPI_COMM_WORLD);
        else if (kind == 4)
            MPI_Alltoall(out, n, MPI_INT32_T, in, n, MPI_INT32_T, MPI_COMM_WORLD);
        else
            MPI_Allreduce(out, in, n, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    start_any(&argc, &argv);
    require(argc == 4, "usage: collective SECONDS NAME BYTES");
    while (kind < 6 && strcmp(names[kind], argv[2]) != 0)
        kind++;
    n = atoi(argv[3]) / 4;
    require(kind < 6 && n >= 1, "NAME is unknown, or BYTES is out of range");
    size_t bytes = 4 * (size_t)ranks * (size_t)n;
    require(posix_memalign((void **)&out, 4096, bytes) == 0 && posix_memalign((void **)&in, 4096, bytes) == 0,
            "out of memory");
    memset(out, 1, bytes);
    memset(in, 1, bytes);
    measure(names[kind], repeat, 1, 1, atof(argv[1]));
    free(out);
    free(in);
    return MPI_Finalize();
}
