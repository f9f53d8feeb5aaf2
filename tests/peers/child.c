/* A spawned rank in C. It doubles the first number that comes, whatever its tag, and then leaves in the way
 * that its argument names. If it has not been spawned, it is the parent of the command in its arguments. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    MPI_Comm parent;
    int number;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL) {
        MPI_Comm child;
        MPI_Comm_spawn(argv[1], argv + 2, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &child, MPI_ERRCODES_IGNORE);
        MPI_Recv(&number, 1, MPI_INT, 0, MPI_ANY_TAG, child, MPI_STATUS_IGNORE);
        printf("the child has sent %d\n", number);
        MPI_Comm_disconnect(&child);
        return MPI_Finalize();
    }
    MPI_Recv(&number, 1, MPI_INT, 0, MPI_ANY_TAG, parent, MPI_STATUS_IGNORE);
    number *= 2;
    MPI_Send(&number, 1, MPI_INT, 0, 0, parent);
    if (strcmp(argv[1], "disconnect") == 0)
        MPI_Comm_disconnect(&parent);
    return MPI_Finalize();
}
