/* A rank in C. It fails if a message comes that the program has not sent. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    int stray;
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &stray, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return stray;
}
