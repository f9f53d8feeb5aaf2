/* A spawned rank in C. It doubles the first number that comes, whatever its tag, and then leaves in the way that its
 * argument names. */
#include <mpi.h>
#include <string.h>

int main(int argc, char **argv)
{
    MPI_Comm parent;
    int number;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    MPI_Recv(&number, 1, MPI_INT, 0, MPI_ANY_TAG, parent, MPI_STATUS_IGNORE);
    number *= 2;
    MPI_Send(&number, 1, MPI_INT, 0, 0, parent);
    if (strcmp(argv[1], "disconnect") == 0)
        MPI_Comm_disconnect(&parent);
    return MPI_Finalize();
}
