/* What lets a standby thread poll a port for its caller. Every call of weft_port.h but the closing ones holds
 * the port's gate, and so must any other use of the port's driver. */
#ifndef WEFT_PORT_INTERNAL_H
#define WEFT_PORT_INTERNAL_H

#include "gate.h"
#include "weft_port.h"

#pragma GCC visibility push(hidden)

Gate *weft_port_gate(weft_port *);

/* Counts the calls of weft_port_poll. */
const uint64_t *weft_port_polls(weft_port *);

/* Makes progress from another thread, and returns whether anything has happened. Requests that complete, and
 * an error of the driver's, wait for the caller's next weft_port_poll. */
int weft_port_stand_in(weft_port *);

#pragma GCC visibility pop

#endif
