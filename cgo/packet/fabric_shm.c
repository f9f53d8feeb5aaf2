/* The shm provider keeps a file in /dev/shm for each endpoint, which a killed process leaves behind. Its own
 * names come from the process id, which a container hands out again. So Weft's are random, each is locked
 * while its endpoint lives, and every new endpoint removes those that are not. A name also tells its process.
 */
#define _GNU_SOURCE
#include "fabric.h"
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <rdma/fi_cm.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "weft-ofi-"

/* A file is marked once it is locked. An unmarked one may be so new that it is not, unless it is this old. */
enum { MARK = S_IXUSR, NEW_SECONDS = 60 };

static void sweep(void)
{
    DIR *dir = opendir("/dev/shm");
    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        struct stat file;
        int ours = strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0;
        int fd =
            ours ? openat(dirfd(dir), entry->d_name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
        if (fd < 0)
            continue;
        if (fstat(fd, &file) == 0 && file.st_uid == geteuid() &&
            (file.st_mode & MARK || file.st_ctime < time(NULL) - NEW_SECONDS) &&
            flock(fd, LOCK_EX | LOCK_NB) == 0)
            unlinkat(dirfd(dir), entry->d_name, 0);
        close(fd);
    }
    if (dir)
        closedir(dir);
}

enum { PROCESS_PART = sizeof "fi_ns://" PREFIX + 16 };

int weft_shm_name(Endpoint *e)
{
    static _Atomic uint64_t token;
    uint64_t none = 0;
    atomic_compare_exchange_strong(&token, &none, weft_fabric_random(e));
    char name[sizeof e->driver.address.name];
    sweep();
    int length = snprintf(name, sizeof name, "fi_ns://" PREFIX "%016" PRIx64 "-%016" PRIx64, token + getpid(),
                          e->driver.address.id);
    return fi_setname(&e->ep->fid, name, length + 1);
}

int weft_shm_shares_process(const weft_address *own, const weft_address *other)
{
    return own->id != other->id && memcmp(own->name, other->name, PROCESS_PART) == 0;
}

void weft_shm_claim(Endpoint *e)
{
    char path[80];
    snprintf(path, sizeof path, "/dev/shm/%s", (char *)e->driver.address.name + strlen("fi_ns://"));
    e->shm_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (e->shm_fd >= 0 && flock(e->shm_fd, LOCK_SH) == 0)
        fchmod(e->shm_fd, S_IRUSR | S_IWUSR | MARK);
}
