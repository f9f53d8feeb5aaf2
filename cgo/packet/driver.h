/* What Weft's own code may ask of a driver, beyond the table that weft_driver.h has fixed. */
#ifndef WEFT_DRIVER_INTERNAL_H
#define WEFT_DRIVER_INTERNAL_H

#include "weft_driver.h"
#include <errno.h>

#pragma GCC visibility push(hidden)

/* For expose: the region is the user's, and not one transfer's. It is the memory itself and never a copy, and
 * its key must die when it is withdrawn, so no cache may keep it. Remote access without WEFT_CONSTANT implies
 * this. */
enum { WEFT_LASTING = 1 << 16 };

/* Whether an error of expose may mean that the memory is read-only. verbs pins all memory for writing, so it
 * refuses a string constant, or a file that is mapped for reading. */
static inline int weft_is_refusal(int err)
{
    return err == -EFAULT || err == -EACCES || err == -EPERM;
}

/* What EPROTONOSUPPORT means. */
#define WEFT_OTHER_FORMAT "the peer's build of Weft has another wire format; run the same version everywhere"

/* Closes a driver. After an error the network may still use every buffer that it was given, for good. */
int weft_driver_close(weft_driver *);

#pragma GCC visibility pop

#endif
