/* The record of weft_heap.h. It is all static, because the runtime calls in from its allocator. */
#define _GNU_SOURCE
#include "weft_heap.h"
#include <pthread.h>
#include <sys/mman.h>

typedef struct {
    uintptr_t start, end;
} Range;

/* The signature of x_cgo_mmap in runtime/cgo. It returns an address, or an errno value. */
typedef uintptr_t Mmap(void *, uintptr_t length, int32_t prot, int32_t flags, int32_t fd, uint32_t offset);

enum { LOGGED = 256, MAX_OWNED = 64 };

static Mmap *runtime_mmap;
static _Atomic int trusted, no_huge_pages;
static _Atomic uint64_t releases;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the rest, and changes of releases */
static Range released[LOGGED];                           /* the latest, in a ring */
static Range owned[MAX_OWNED];
static int owned_count;

/* The heap grows by adjoining ranges, so few are needed. One that finds no room only goes uncached. */
static void own(Range range)
{
    for (int i = owned_count - 1; i >= 0; i--) {
        if (owned[i].start <= range.end && range.start <= owned[i].end) {
            range.start = owned[i].start < range.start ? owned[i].start : range.start;
            range.end = owned[i].end > range.end ? owned[i].end : range.end;
            owned[i] = owned[--owned_count];
        }
    }
    if (owned_count < MAX_OWNED)
        owned[owned_count++] = range;
}

/* The runtime passes MAP_FIXED when it begins to use pages that it has reserved, and when it releases them.
 */
static uintptr_t recording_mmap(void *at, uintptr_t length, int32_t prot, int32_t flags, int32_t fd,
                                uint32_t offset)
{
    if (flags & MAP_FIXED) {
        const Range range = {(uintptr_t)at, (uintptr_t)at + length};
        pthread_mutex_lock(&lock);
        released[releases % LOGGED] = range;
        releases++;
        own(range);
        pthread_mutex_unlock(&lock);
        madvise(at, length,
                MADV_DONTNEED); /* for Open MPI before 2019, whose cache hooks this and not mmap */
    }
    const uintptr_t result = runtime_mmap(at, length, prot, flags, fd, offset);
    /* The kernel merges the new mapping with its neighbours only if it has the same advice as they do. */
    if (flags & MAP_FIXED && no_huge_pages)
        madvise(at, length, MADV_NOHUGEPAGE);
    return result;
}

void weft_heap_watch(uintptr_t slot, bool disablethp)
{
    no_huge_pages = disablethp;
    runtime_mmap = *(Mmap **)slot;
    __atomic_store_n((Mmap **)slot, recording_mmap, __ATOMIC_SEQ_CST);
}

void weft_heap_trust(void)
{
    trusted = 1;
}

int weft_heap_owns(uintptr_t start, size_t length)
{
    int found = 0;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < owned_count; i++)
        found |= owned[i].start <= start && start + length <= owned[i].end;
    pthread_mutex_unlock(&lock);
    return found && trusted;
}

uint64_t weft_heap_releases(void)
{
    return releases;
}

int weft_heap_released_since(uint64_t mark, uintptr_t start, size_t length)
{
    pthread_mutex_lock(&lock);
    int found = releases - mark > LOGGED;
    for (; !found && mark < releases; mark++)
        found = released[mark % LOGGED].start < start + length && start < released[mark % LOGGED].end;
    pthread_mutex_unlock(&lock);
    return found;
}
