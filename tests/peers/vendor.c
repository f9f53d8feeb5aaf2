/* A stand-in for a vendor's MPI, which gives VERSION as its version. Linked with MPICH, it is that library
 * under another name, and like Cray's it ends the process if GPU support is asked for without the GTL
 * library. Alone, it has an ABI of its own. With GTL it is that library instead. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef GTL
int mpix_gtl_init;
#else
int MPI_Get_library_version(char *text, int *length)
{
    *length = sprintf(text, "%s", VERSION);
    return 0;
}

int PMPI_Get_version(int *major, int *minor)
{
    *major = 3;
    *minor = 1;
    return 0;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    __typeof__(&MPI_Init_thread) next = dlsym(RTLD_NEXT, "PMPI_Init_thread");
    if (!next || (getenv("MPICH_GPU_SUPPORT_ENABLED") && !dlsym(RTLD_DEFAULT, "mpix_gtl_init")))
        abort();
    return next(argc, argv, required, provided);
}

#ifdef MPICH_ABI
void MPIR_Dup_fn(void)
{
}
#endif
#endif
