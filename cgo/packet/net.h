/* What the files of connections.h share. Everything is in the net's pool. */
#ifndef WEFT_NET_INTERNAL_H
#define WEFT_NET_INTERNAL_H

#include "connections.h"
#include "driver.h"
#include "list.h"
#include "pool.h"
#include "port.h"

#pragma GCC visibility push(hidden)

enum { CONNECT = 1, WELCOME, READY, RECALL_GROUP, VOID, CLOSE };

/* Buffers have numbers, which count up in each connection. A group goes by that of its first. */
typedef struct {
    uint32_t kind, number; /* of a group; for CONNECT, of the connection */
    uint64_t
        value; /* CONNECT: the listener; READY: a bit for each buffer on a device; VOID: for each that is */
    int32_t error, count;
    struct {
        uint64_t length;
        int64_t tag;
    } buffers[WEFT_MAX_GROUP];
} Notice;

/* A request of the port's, and what follows it. */
typedef struct Job {
    Node node;
    void (*ended)(struct Job *);
    weft_request request;
} Job;

/* A control message that is being sent or received. */
typedef struct {
    Job job;
    Notice notice;
    weft_net *net;
} Control;

struct weft_net {
    weft_port *port;
    weft_driver *driver;
    Pool pool;
    Node listeners, memories, ended; /* ended has jobs */
    Control connect;                 /* receives CONNECT */
    uint32_t connections;
    uint64_t listener_ids;
    int32_t self;
};

struct weft_connection {
    Node node; /* in its listener's backlog */
    weft_net *net;
    int32_t peer;
    uint32_t id, numbered, unread; /* unread: from this buffer on, messages may have come too late */
    int sending, welcomed, error, lost;
    int said, heard, closed; /* CLOSE, either way; by its user */
    Node ops, waiting,
        groups; /* a sender's ops that have matched, those that have not, and what it has been told of */
    Control inbox;
};

struct weft_memory {
    Node node;
    weft_net *net;
    char *buf;
    size_t length;
    int device, users;
    weft_region region;
};

/* Sends a notice with that many buffers. Without memory for it, the connection fails. */
void weft_net_tell(weft_connection *, Notice);
/* Takes what started a job, and has ended called in the end. */
void weft_net_started(weft_net *, Job *, int result);
/* Calls ended for the jobs that have, and returns how many there were. */
int weft_net_drain(weft_net *);
/* Moves a connection on towards its end, as far as it can go. It may be freed. */
void weft_net_settle(weft_connection *);
uint64_t weft_net_tag(const weft_connection *, uint32_t number);
uint64_t weft_net_notice_tag(const weft_connection *, int to_sender);
/* Sends a notice outside any connection. Returns 0, or -ENOMEM. */
int weft_net_post(weft_net *, int32_t peer, uint64_t tag, const Notice *);
/* Whether a notice that has been received has the length that it should. */
int weft_net_whole(const Control *);

/* Returns 0, or -EPROTO. */
int weft_net_heed(weft_connection *, const Notice *);
/* Ends all that has not matched, with the connection's error. */
void weft_net_abort(weft_connection *);

/* Points a request at a part, and returns the memory, of which it is now a user, or null. Sets *error if the
 * part lies outside what it names. */
weft_memory *weft_net_use(weft_net *, const weft_part *, weft_request *, int *error);

#pragma GCC visibility pop

#endif
