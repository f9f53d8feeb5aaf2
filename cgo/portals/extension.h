/* What package portals needs beyond the specification. None of it is in libportals. */
#ifndef WEFT_PORTALS_EXTENSION_H
#define WEFT_PORTALS_EXTENSION_H

#include "portals4.h"

#pragma GCC visibility push(hidden)

/* Options of an entry or a search: its events have a null start; it has none at all. */
enum { WEFT_ME_NO_START = 1 << 30, WEFT_ME_QUIET = 1 << 29 };

/* The events in a queue, or 1 for any other object that exists. Otherwise 0. */
ptl_size_t weft_portals_held(ptl_handle_any_t);

/* Has 1 added to an eventfd when a queue or a counter next changes. */
void weft_portals_arm(int fd);

/* Copies why PtlNIInit or an operation last returned PTL_FAIL, in up to size bytes. */
void weft_portals_why(char *why, unsigned size);

#pragma GCC visibility pop

#endif
