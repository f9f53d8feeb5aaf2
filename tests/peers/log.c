/* A rank in C that appends to a common log, with the calls that the ranks in Go make. */
#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>

int main(void)
{
    MPI_File log;
    int level; /* MPICH 5.0 hangs in MPI_File_open if the ranks have different thread levels */
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    int err =
        MPI_File_open(MPI_COMM_WORLD, getenv("LOG"), MPI_MODE_RDWR | MPI_MODE_APPEND, MPI_INFO_NULL, &log);
    err = err || MPI_File_write_ordered(log, "c", 1, MPI_BYTE, MPI_STATUS_IGNORE);
    err = err || MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 100; i++)
        err = err || MPI_File_write_shared(log, ".", 1, MPI_BYTE, MPI_STATUS_IGNORE);
    err = err || MPI_Barrier(MPI_COMM_WORLD);
    err = err || MPI_File_seek_shared(log, 1, MPI_SEEK_SET);
    err = err || MPI_File_write_ordered(log, "C", 1, MPI_BYTE, MPI_STATUS_IGNORE);
    err = err || MPI_File_set_atomicity(log, 1) || MPI_File_close(&log);
    return err || MPI_Finalize();
}
