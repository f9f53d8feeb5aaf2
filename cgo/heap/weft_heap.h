/* A record of the pages that Go's runtime maps and releases, for caches of memory registrations. Package
 * internal/heap starts it. In a C program nobody does, and so no memory counts as Go's. Any thread may call.
 */
#ifndef WEFT_HEAP_H
#define WEFT_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Puts the recorder in front of the C function through which the runtime calls mmap. slot is the address of
 * the runtime's pointer to that function. disablethp says that the runtime marks its memory MADV_NOHUGEPAGE.
 */
void weft_heap_watch(uintptr_t slot, bool disablethp);

/* Declares that every release has been shown to reach the recorder. */
void weft_heap_trust(void);

/* Whether a range is Go's, and so its release would be recorded. */
int weft_heap_owns(uintptr_t start, size_t length);

/* Counts the releases so far. It costs one load. */
uint64_t weft_heap_releases(void);

/* Whether any of a range may have been released since weft_heap_releases returned mark. */
int weft_heap_released_since(uint64_t mark, uintptr_t start, size_t length);

#pragma GCC visibility pop

#endif
