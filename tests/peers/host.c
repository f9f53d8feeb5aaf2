/* Initialises MPI, and only then loads the Go library that its argument names. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int granted;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &granted);
    void *guest = dlopen(argv[1], RTLD_NOW);
    void (*churn)(void) = guest ? dlsym(guest, "Churn") : NULL;
    if (!churn) {
        fprintf(stderr, "%s\n", dlerror());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    churn();
    return MPI_Finalize();
}
