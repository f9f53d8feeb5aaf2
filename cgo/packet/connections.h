/* Connections on a port: one-way streams of tagged messages, into receives that come in groups. No call
 * blocks, and one thread at a time may call. The caller owns each buffer, and keeps it in place until its
 * operation is done.
 *
 * A receiver tells the sender of each group, and only then does a message leave, so none ever waits at a
 * receiver. A send goes to a buffer with its tag in the oldest group that has any left, and waits if there is
 * none.
 *
 *   sender                               receiver's net
 *     CONNECT ------------------------->  a listener takes it, for accept
 *             <-------------------------  WELCOME, or CLOSE if there is none
 *             <-------------------------  READY: a group's tags and sizes
 *     a message for each buffer, ------>
 *       or VOID, if it is too long
 *             <-------------------------  RECALL, which VOID answers for the buffers that are left
 *     CLOSE   <------------------------>  CLOSE, each when it has closed or has heard the other's
 *
 * Errors are those of weft_port.h, and ECONNREFUSED for a listener that has gone. EMSGSIZE ends both a send
 * and its receive, and leaves the buffer as it was. */
#ifndef WEFT_CONNECTIONS_H
#define WEFT_CONNECTIONS_H

#include "weft_port.h"

#pragma GCC visibility push(hidden)

enum { WEFT_MAX_GROUP = 8 };

typedef struct weft_net weft_net;
typedef struct weft_listener weft_listener;
typedef struct weft_connection weft_connection;
typedef struct weft_memory weft_memory;

/* Names a listener. It is plain data, like the address in it. */
typedef struct {
    weft_address address;
    uint64_t listener, checksum;
} weft_net_handle;

typedef struct {
    char *buf;
    size_t length;
    int32_t tag;
    weft_memory *memory; /* that buf lies in; if null, any that does is used */
} weft_part;

/* An operation. The net makes it, and the caller gives it back once it is done. */
typedef struct {
    int done, error, lost; /* lost is as in weft_request */
    int count;
    int64_t sizes[WEFT_MAX_GROUP]; /* of each part's message, or -1 if it has had none */
} weft_net_op;

/* From then on, only weft_net_poll may poll the port. Returns null for want of memory. */
weft_net *weft_net_open(weft_port *, weft_driver *);
/* Frees the net and all that it has made. The port must have been closed. */
void weft_net_free(weft_net *);
/* Makes progress, and returns how many things have happened, or an error of the driver's. */
int weft_net_poll(weft_net *);

/* Returns null for want of memory. Closing it closes the connections that have not been accepted. */
weft_listener *weft_net_listen(weft_net *, weft_net_handle *);
void weft_net_unlisten(weft_listener *);
/* Returns the oldest connection that has come, or null. */
weft_connection *weft_net_accept(weft_listener *);

/* Begins to connect. A damaged handle is -EBADMSG. */
int weft_net_connect(weft_net *, const weft_net_handle *, weft_connection **);
/* Returns WEFT_PENDING until the listener's net has answered, which needs no accept. Then WEFT_DONE, or why
 * the connection has ended. */
int weft_net_status(const weft_connection *);
/* Ends the operations that have not matched. The others go on, and still have to be given back. */
void weft_net_disconnect(weft_connection *);

/* Registers memory, or shares the registration that covers it. Peers that are told its key can read all of
 * it. device is -ENOTSUP unless the driver takes that. */
int weft_net_register(weft_net *, char *buf, size_t length, int device, weft_memory **);
/* The last user of a registration, which may be an operation, ends it. */
void weft_net_deregister(weft_memory *);

/* These return 0 and an operation, or an error. */
int weft_net_send(weft_connection *, const weft_part *, weft_net_op **);
int weft_net_recv(weft_connection *, const weft_part *, int count, weft_net_op **);
/* Makes what has been received visible to a device, by reading from it. If no part is a device's, the
 * operation is null. */
int weft_net_flush(weft_connection *, const weft_part *, int count, weft_net_op **);

/* Asks for what has not matched to end with -ECANCELED. */
void weft_net_cancel(weft_net_op *);
void weft_net_release(weft_net_op *);

#pragma GCC visibility pop

#endif
