/* Runs the MPI library's exit handlers. MPICH 5 takes leave of its launcher in one, and a Go program exits
 * without running any. The launcher would take the first rank to exit for crashed, and kill the others. */
#define _GNU_SOURCE
#include "internal.h"
#include <link.h>
#include <string.h>

extern void __cxa_finalize(void *dso_handle);

/* A shared object registers its handlers under its __dso_handle: a hidden variable that holds its own
 * address. Any other word that does so has no handlers, so every one is tried. */
static int finalize_object(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    if (strcmp(object->dlpi_name, path) != 0)
        return 0;
    for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++) {
        if (p->p_type != PT_LOAD || !(p->p_flags & PF_W))
            continue;
        uintptr_t start = object->dlpi_addr + p->p_vaddr, end = start + p->p_filesz;
        for (void **word = (void **)((start + 7) & ~(uintptr_t)7); (uintptr_t)(word + 1) <= end; word++) {
            if (*word == word)
                __cxa_finalize(word);
        }
    }
    return 1;
}

void weft_mpi_run_exit_handlers(void)
{
    if (*weft_mpi_path() && weft_mpi_abi != &weft_mpi_openmpi)
        dl_iterate_phdr(finalize_object, (void *)weft_mpi_path());
}
