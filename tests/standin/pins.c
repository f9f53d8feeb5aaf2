/* As pins.h says. */
#define _GNU_SOURCE
#include "pins.h"
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { WIDTH = 64 }; /* the bytes of each page that are compared */

void breach(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("stand-in: ", stderr);
    vfprintf(stderr, format, args);
    fputs("\n", stderr);
    _exit(70);
}

int pins_take(Pins *pins, const void *buf, size_t length)
{
    const uintptr_t page = sysconf(_SC_PAGESIZE);
    const size_t pages = (length + page - 1) / page, width = length < WIDTH ? length : WIDTH;
    const int count = pages < MAX_PINS ? pages : MAX_PINS;
    struct iovec samples[MAX_PINS];
    *pins = (Pins){.width = width};
    for (int i = 0; i < count; i++) {
        uintptr_t at = (uintptr_t)buf + (length - width) / count * i;
        if (at % page + width > page && i > 0) /* a pipe has room for 16 pages in all */
            at += page - at % page;
        if (at % page + width > page)
            pins->width = page - at % page;
        /* A page that has never been written is the kernel's shared one, and would be replaced. */
        if (syscall(SYS_madvise, at - at % page, page, MADV_POPULATE_WRITE))
            return -EFAULT;
        samples[i] = (struct iovec){(void *)at, pins->width};
        pins->at[i] = (const char *)at;
    }
    int ends[2];
    if (count == 0)
        return 0;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) ||
        vmsplice(ends[1], samples, count, SPLICE_F_NONBLOCK) != (ssize_t)(count * pins->width))
        breach("cannot pin pages: %s", strerror(errno));
    close(ends[1]);
    pins->pipe = ends[0];
    pins->count = count;
    return 0;
}

static void read_pinned(const Pins *pins, char *bytes)
{
    const ssize_t size = pins->count * pins->width;
    int copy[2];
    if (pipe2(copy, O_CLOEXEC) || tee(pins->pipe, copy[1], size, 0) != size ||
        read(copy[0], bytes, size) != size)
        breach("cannot read pinned pages: %s", strerror(errno));
    close(copy[0]);
    close(copy[1]);
}

/* Another thread may be writing, so a difference counts only while the process's own bytes stay the same. */
int pins_stale(const Pins *pins, const void *buf, size_t length)
{
    char before[MAX_PINS][WIDTH], pinned[MAX_PINS * WIDTH];
    int inside[MAX_PINS], suspects = 0;
    for (int i = 0; i < pins->count; i++)
        suspects += inside[i] = (size_t)(pins->at[i] - (const char *)buf) + pins->width <= length &&
                                pins->at[i] >= (const char *)buf;
    for (int tries = 0; suspects && tries < 3; tries++) {
        for (int i = 0; i < pins->count; i++)
            memcpy(before[i], pins->at[i], inside[i] ? pins->width : 0);
        read_pinned(pins, pinned);
        suspects = 0;
        for (int i = 0; i < pins->count; i++)
            suspects += inside[i] && memcmp(before[i], pinned + i * pins->width, pins->width) != 0 &&
                        memcmp(before[i], pins->at[i], pins->width) == 0;
    }
    return suspects > 0;
}

void pins_drop(Pins *pins)
{
    if (pins->count)
        close(pins->pipe);
    pins->count = 0;
}
