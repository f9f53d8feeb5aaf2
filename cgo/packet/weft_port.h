/* The packet path: tagged messages of any length between peers, in order for each sender.
 *
 * The caller owns each request and its buffer, and keeps both in place while it is pending. One thread at a
 * time may use a port, which advances only within these calls: poll it well within its peers' timeout. Errors
 * are negative errno values:
 *
 *   EMSGSIZE   the message was longer than the buffer, which holds its start
 *   ECANCELED  the request was cancelled
 *   EPIPE      the peer has closed
 *   ESHUTDOWN  this port is closing
 *   ETIMEDOUT  the peer has been silent for the timeout
 *   EPROTO     the peer sent a packet that makes no sense
 *   EPROTONOSUPPORT  the peer's build of Weft has another wire format */
#ifndef WEFT_PORT_H
#define WEFT_PORT_H

#include "weft_driver.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weft_port weft_port;

#define WEFT_ANY_PEER (-1)
#define WEFT_ANY_TAG UINT64_MAX
#define WEFT_PLAIN                                                                                           \
    (UINT64_MAX - 1) /* the tag of messages that have none, which WEFT_ANY_TAG does not match */

/* What is 0 gets its default. */
typedef struct {
    uint32_t timeout_ms; /* 30,000: how long a peer that is waited for may be silent */
    uint32_t window;     /* 1 MiB: the most that one peer's messages take here before they are received */
    uint64_t budget;     /* 64 MiB: shrinks the windows of many peers, down to two packets each */
    uint64_t reserved[4];
} weft_port_config;

typedef struct {
    /* Set by the caller. When a receive completes, peer, tag and length are those of its message. */
    char *buf;
    size_t length;
    uint64_t tag;
    int32_t peer;
    /* If registered is not 0, buf lies in region, which was exposed for remote reads, and whose base has been
     * moved to buf. With direct, a message is read from there however short it is, and the processor touches
     * neither buffer. */
    int registered, direct;
    weft_region region;
    /* Set on completion. If lost is not 0, the peer has failed, and the network may use the buffer until the
     * port is closed. */
    int error, lost;
    uint64_t cookie;      /* the caller's */
    uint64_t scratch[32]; /* the port's */
} weft_request;

/* Opens a port on a driver, which it closes in the end, or at once if it fails. config may be null. */
int weft_port_open(weft_driver *, const weft_port_config *config, weft_port **);

/* Returns the number of the peer that has an address, which may be this port's own. Nothing is sent until
 * there is need. A peer that sends first gets its number then. */
int weft_port_peer(weft_port *, const weft_address *);

/* The address of a peer, or null if there is no such peer. */
const weft_address *weft_port_peer_address(weft_port *, int32_t peer);

/* These return WEFT_PENDING, or else WEFT_DONE with the result in the request.
 *
 * A short message is done once it is in a packet, and a long one once it has been received. With more, the
 * packet may wait for further messages, until the next weft_port_poll. */
int weft_port_send(weft_port *, weft_request *, int more);
int weft_port_recv(weft_port *, weft_request *);

/* An access to a region that a peer has exposed through its driver. */
typedef struct {
    int verb;                /* WEFT_OP_READ, or one that follows it */
    int datatype, operation; /* as in weft_op */
    uint32_t element, most;  /* for an atomic: the size of a number, and how many one operation takes */
    uint64_t key, offset;    /* as in weft_op */
} weft_access;

/* Starts an access with the request's peer and buffer, as weft_port_send does a send. It completes once it
 * has taken effect. One that the peer's driver refuses fails that peer. */
int weft_port_access(weft_port *, weft_request *, const weft_access *);

/* Sets peer, tag and length to those of the message that a receive would get, and returns WEFT_DONE. So it
 * does with an error if none can come. Otherwise it returns WEFT_PENDING, and keeps no hold on the request.
 */
int weft_port_probe(weft_port *, weft_request *);

/* Asks for a pending request to end with -ECANCELED. One that has matched, or an access that has begun,
 * completes as it would have. */
void weft_port_cancel(weft_port *, weft_request *);

/* Makes progress, and returns how many requests it has put in done, or an error of the driver's. */
int weft_port_poll(weft_port *, weft_request **done, int most);

/* How often the port should be polled. */
typedef struct {
    uint64_t events; /* counts what the network has done, so a change means that more may follow soon */
    int backlog;     /* something waits to be sent, which no event may announce */
} weft_port_load;
weft_port_load weft_port_activity(weft_port *);

/* Begins the closing handshake: receives that have not matched end, and sends go on. Call it between polls
 * until it returns something other than WEFT_PENDING. WEFT_DONE means that every message has reached its
 * peer, or that the peer had closed; an error is that of a peer that failed first. */
int weft_port_shutdown(weft_port *);

/* Frees the port and its driver, and forgets the requests that are pending. */
void weft_port_close(weft_port *);

/* The same, with a result. An error means that the provider has refused to close, and that the network may go
 * on using the buffers of pending or lost requests, and the regions. Do not free those. The port is gone
 * either way. */
int weft_port_close_checked(weft_port *);

#ifdef __cplusplus
}
#endif

#endif
