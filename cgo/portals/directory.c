/* Addresses that do not fit a process id lie in files that are named by it, in WEFT_PORTALS_DIR or else
 * /dev/shm. A process keeps its file locked, so one that a killed process has left is taken over, or swept
 * away. */
#define _GNU_SOURCE
#include "../packet/settings.h"
#include "internal.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "weft-portals-%08x-"

static int own = -1;
static char directory[PATH_MAX - 64], own_path[PATH_MAX];

static char *path_of(ptl_process_t p, char *path)
{
    snprintf(path, PATH_MAX, "%s/" PREFIX "%u", directory, p.phys.nid, p.phys.pid);
    return path;
}

static ptl_nid_t this_host(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    uint32_t hash = 2166136261u;
    gethostname(name, HOST_NAME_MAX);
    for (const char *c = name; *c; c++)
        hash = (hash ^ (uint8_t)*c) * 16777619;
    return hash | 1u << 31; /* neither 0 nor PTL_NID_ANY */
}

/* Returns the file, open and locked, or -1. Its last owner may unlink it between those two steps. */
static int take(const char *path, int flags)
{
    struct stat file;
    int fd = open(path, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0 || (flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &file) == 0 && file.st_nlink &&
                   file.st_uid == geteuid()))
        return fd;
    close(fd);
    errno = EWOULDBLOCK;
    return -1;
}

static void sweep(ptl_nid_t host)
{
    char prefix[32], path[PATH_MAX];
    size_t n = snprintf(prefix, sizeof prefix, PREFIX, host);
    DIR *dir = opendir(directory);
    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        int fd = strncmp(entry->d_name, prefix, n)
                     ? -1
                     : take(path_of((ptl_process_t){.phys = {host, atol(entry->d_name + n)}}, path), 0);
        if (fd >= 0) {
            unlink(path);
            close(fd);
        }
    }
    if (dir)
        closedir(dir);
}

int weft_directory_claim(const weft_address *address, ptl_process_t *id)
{
    const int any = id->phys.pid == PTL_PID_ANY;
    if (!weft_setting("WEFT_PORTALS_DIR", directory, sizeof directory))
        strcpy(directory, "/dev/shm");
    sweep(id->phys.nid = this_host());
    for (int tries = 0; own < 0 && tries < (any ? 1000 : 1); tries++) {
        if (any) /* the address's id is still random */
            id->phys.pid = ((uint32_t)(address->id >> 8) + tries) | 1u << 16;
        own = take(path_of(*id, own_path), O_CREAT);
    }
    if (own >= 0 && pwrite(own, address, sizeof *address, 0) == sizeof *address && fsync(own) == 0)
        return PTL_OK;
    int taken = errno == EWOULDBLOCK;
    snprintf(weft_portals.why, WEFT_WHY, "cannot publish the address in %.300s (WEFT_PORTALS_DIR): %s",
             directory, strerror(errno));
    weft_directory_leave();
    return taken ? PTL_PID_IN_USE : PTL_FAIL;
}

int weft_directory_look_up(ptl_process_t p, weft_address *address)
{
    char path[PATH_MAX];
    int fd = open(path_of(p, path), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    int found = fd >= 0 && read(fd, address, sizeof *address) == sizeof *address;
    if (fd >= 0)
        close(fd);
    return found;
}

void weft_directory_leave(void)
{
    if (own >= 0) {
        unlink(own_path);
        close(own);
    }
    own = -1;
}
