/* A profiling library, for LD_PRELOAD, whose MPI_Finalize never returns. */
#include <unistd.h>

int MPI_Finalize(void)
{
    for (;;)
        pause();
}
