/* A stand-in, for LD_PRELOAD, for two things that the tests cannot have: a disk quota on the files that are
 * called "quota", and a library whose windows have the separate memory model. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static int over_quota(int fd)
{
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || strcmp(basename(path), "quota") != 0)
        return 0;
    errno = EDQUOT;
    return 1;
}

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

ssize_t pwrite(int fd, const void *buf, size_t n, off_t at)
{
    return over_quota(fd) ? -1 : NEXT(pwrite)(fd, buf, n, at);
}

ssize_t pwritev(int fd, const struct iovec *parts, int n, off_t at)
{
    return over_quota(fd) ? -1 : NEXT(pwritev)(fd, parts, n, at);
}

int MPI_Win_get_attr(MPI_Win win, int key, void *value, int *found)
{
    static int separate = MPI_WIN_SEPARATE;
    int err = PMPI_Win_get_attr(win, key, value, found);
    if (key == MPI_WIN_MODEL)
        *(int **)value = &separate;
    return err;
}
