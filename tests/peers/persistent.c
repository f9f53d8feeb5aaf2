/* The C rank of a job whose rank 0 is the program "persistent". */
#include <mpi.h>
#include <stdio.h>

#if MPI_VERSION < 4 && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#else
#define PARTITIONED
#endif

int main(void)
{
    int mine = 0, sum = 0;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Allreduce_init(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (mine = 10; mine <= 20; mine += 10) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    printf("C has the sum %d\n", sum);
#ifdef PARTITIONED
    int buf[4];
    MPI_Precv_init(buf, 2, 2, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    MPI_Psend_init(buf, 4, 1, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    for (int i = 0; i < 4; i++) {
        buf[i] *= 2;
        MPI_Pready(i, request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
#endif
    return MPI_Finalize();
}
