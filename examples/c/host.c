/* A C program that owns MPI, and hands a communicator to Go. docs/joining.md says how to build it.
 *
 *   host [single|funneled|serialized|multiple] */
#include "guest.h" /* written by go build */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *names[] = {"single", "funneled", "serialized", "multiple"};
    const int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE};
    int choice = 3, granted, rank;
    while (argc > 1 && choice > 0 && strcmp(argv[1], names[choice]) != 0)
        choice--;
    MPI_Init_thread(&argc, &argv, levels[choice], &granted);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    double values[] = {rank, 10 * rank};
    if (GoSmooth(half, values, 2) != 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
    printf("rank %d: %g %g\n", rank, values[0], values[1]);

    MPI_Comm_free(&half);
    return MPI_Finalize();
}
