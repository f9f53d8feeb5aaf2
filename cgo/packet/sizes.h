/* What a query's limits mean for any driver. */
#ifndef WEFT_SIZES_H
#define WEFT_SIZES_H

#include "weft_fabric.h"
#include "wire.h"
#include <errno.h>
#include <stdio.h>

/* Lowers the driver's max_transfer and sets its packet_size. usual is the eager limit that suits it. */
static inline int weft_driver_size_packets(weft_driver *d, const weft_fabric_query *q, size_t usual,
                                           char *why)
{
    const size_t overhead = sizeof(Header) + sizeof(Frame), limit = q->eager_limit ? q->eager_limit : usual;
    if (limit < MIN_PACKET - overhead || limit > MAX_PACKET - overhead) {
        snprintf(why, WEFT_WHY, "the eager limit is %zu, and must be from %zu to %zu", limit,
                 MIN_PACKET - overhead, MAX_PACKET - overhead);
        return -EINVAL;
    }
    if (q->max_transfer && q->max_transfer < d->max_transfer)
        d->max_transfer = q->max_transfer;
    d->packet_size = (limit + overhead < d->max_transfer ? limit + overhead : d->max_transfer) & ~(size_t)7;
    return 0;
}

#endif
