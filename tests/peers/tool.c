/* A profiler, to be preloaded. It reports through stdio in MPI_Finalize, in an exit handler and in a
 * destructor. With BOTH_NAMES it defines a PMPI_ name too, as Darshan does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int started;

static void at_exit(void)
{
    printf("tool: exit handler\n");
}

__attribute__((destructor)) static void at_unload(void)
{
    if (started)
        printf("tool: destructor\n");
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    __typeof__(&PMPI_Init_thread) next = dlsym(RTLD_NEXT, "PMPI_Init_thread");
    static char buffer[BUFSIZ];
    int err = next(argc, argv, required, provided);
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer); /* MPICH has turned buffering off */
    started = atexit(at_exit) == 0;
    return err;
}

#ifdef BOTH_NAMES
__typeof__(MPI_Init_thread) PMPI_Init_thread __attribute__((alias("MPI_Init_thread")));

int PMPI_Get_version(int *major, int *minor)
{
    __typeof__(&PMPI_Get_version) next = dlsym(RTLD_NEXT, "PMPI_Get_version");
    return next(major, minor);
}
#endif

int MPI_Finalize(void)
{
    printf("tool: MPI_Finalize\n");
    return PMPI_Finalize();
}
