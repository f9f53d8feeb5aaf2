/* A driver on a simulated network, which delays, reorders and fails what it carries by a seed. It holds the
 * engine to the driver's rules: buffers are read and written late, and keys and bounds are checked. */
#ifndef WEFT_SIM_H
#define WEFT_SIM_H

#include "check.h"

enum { NODES = 3 };

/* How a node that has died looks to the others. */
enum fate { ALIVE, SILENT, ALWAYS_BUSY, RESETS };

extern struct sim {
    weft_port *ports[NODES]; /* null once closed; on each, node i is peer i */
    weft_driver *drivers[NODES];
    uint64_t now;

    /* For tests to set: */
    enum fate fates[NODES];
    int unreadable[NODES]; /* reads from this node do not advance */
    int fail_one_in;       /* operations, if not 0 */
    void (*tamper)(int from, int to, char *packet, size_t *length, size_t room);

    /* For tests to read: */
    long packets[NODES], exposed[NODES]; /* sent so far; bytes that peers may read now */
} sim;

uint64_t sim_random(uint64_t below);

/* The seed also chooses among the ways in which providers differ. */
void sim_start(uint64_t seed, size_t packet_size, size_t max_transfer, const weft_port_config *);
void sim_stop(void);

/* Polls each live node once, and marks the requests that complete, in their cookies. */
void sim_step(void);

/* These start a request, whose cookie is then 1 if it is done. */
void sim_send(int from, weft_request *, int to, uint64_t tag, char *buf, size_t length);
void sim_recv(int at, weft_request *, int from, uint64_t tag, char *buf, size_t length);

/* Steps until n requests are done. */
void sim_wait(weft_request *, int n);

/* Closes a set of nodes side by side, and returns the first error. */
int sim_close(unsigned nodes);

/* How often, and for how many bytes, the engine has asked for memory. */
extern long engine_mallocs, engine_bytes;

#endif
