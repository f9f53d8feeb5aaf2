/* What the files of the Portals library share. One lock guards it all, and is held in every function here.
 * The library owns every object. Those that may be freed under an operation are named by handle.
 *
 * A process has one link, for all its interfaces. A message is a Wire frame with up to INLINE bytes, and for
 * more, a second frame that is its body. The link sends that eagerly or has it read.
 *
 *   initiator                                  target
 *     PUT, ATOMIC [body] ---------------------> matched in order of arrival; the event comes once the body
 * has SEND event, once the link has it <------- ACK, if it was asked for GET, FETCH ------------------------>
 *     REPLY event, once the body has come <---- REPLY [body] */
#ifndef WEFT_PORTALS_INTERNAL_H
#define WEFT_PORTALS_INTERNAL_H

#include "../packet/link.h"
#include "../packet/weft_fabric.h"
#include "extension.h"

#pragma GCC visibility push(hidden)

/* libportals sets this, to write on standard error what the API has no way to report. */
#ifndef WEFT_SAYS_WHY
#define WEFT_SAYS_WHY 0
#endif

/* What goes with a header is copied at once, and takes effect in order. */
enum { INLINE = 1024, PORTALS = 256 };

/* The verbs of requests are the events that they cause at a target. */
typedef struct {
    uint8_t verb, interface, ack, operation, datatype, failure, list, unused;
    uint16_t portal, spare;
    uint32_t uid, rank, reserved;
    uint64_t id, match_bits, offset, length, hdr_data;
} Wire;

/* Objects: handle.c */

typedef struct Interface Interface;
enum kind { QUEUE = 1, COUNTER, DESCRIPTOR, ENTRY, INTERFACE, KINDS };

/* The start of each. */
typedef struct {
    ptl_handle_any_t handle;
    Interface *ni;
} Object;

/* Returns a zeroed object, or null at the interface's limit or for want of memory. */
void *weft_object_new(Interface *, enum kind, size_t size, int limit);
void *weft_object_find(ptl_handle_any_t, enum kind);
Object *weft_object_find_any(ptl_handle_any_t);
void weft_object_free(Object *, size_t size);
/* Leaves a result for a handle that is about to be freed, which lasts until its place is used again. Any
 * other handle's is PTL_ARG_INVALID. */
void weft_object_bury(Object *, int result);
int weft_object_epitaph(ptl_handle_any_t);
/* Calls a function, which frees it, with each object of a kind that an interface has. */
void weft_object_each(Interface *, enum kind, void (*)(void *));
void weft_object_reset(void);
/* Whether a handle is none, or that of an object of the interface. */
int weft_object_fits(Interface *, ptl_handle_any_t, enum kind);

/* Memory: memory.c and descriptor.c */

typedef struct {
    char *start;
    ptl_size_t length;
    ptl_iovec_t *vector; /* a copy, or null */
    size_t count;
} Memory;

int weft_memory_open(Memory *, Interface *, void *start, ptl_size_t length, unsigned options);
/* Returns the address at an offset, and whether n bytes lie together there. */
char *weft_memory_at(const Memory *, ptl_size_t offset, size_t n, int *together);
void weft_memory_copy(const Memory *, ptl_size_t offset, char *buf, size_t n, int into_memory);
/* Whether memory that stands for the whole address space can be accessed there. */
int weft_memory_reachable(const Memory *, ptl_size_t offset, size_t n, int writing);

/* Where events go, and which. */
typedef struct {
    ptl_handle_eq_t queue;
    ptl_handle_ct_t counter;
    unsigned options;
    void *user_ptr;
} Reporter;

typedef struct {
    Object object;
    Memory memory;
    Reporter reporter;
    int users; /* operations that may touch the memory */
} Descriptor;

void weft_descriptor_free(void *);

/* Events: queue.c, counter.c and trigger.c */

typedef struct {
    Object object;
    ptl_event_t *events;
    size_t limit, room, first, used;
    size_t promised; /* to operations under flow control */
    int dropped;
} Queue;

/* An event that is kept never overwrites another. */
void weft_queue_post(ptl_handle_eq_t, const ptl_event_t *, int kept);
void weft_queue_free(void *);

/* Something that waits for a counter. act frees it, and unless it is cancelled, carries it out. */
typedef struct Trigger {
    Node node;
    Interface *ni;
    ptl_size_t threshold;
    void (*act)(struct Trigger *, int cancelled);
} Trigger;

int weft_trigger_add(Trigger *, ptl_handle_ct_t, ptl_size_t threshold);
/* Carries out one that is due, and returns whether there was any. */
int weft_trigger_run(void);
/* Carries out or cancels the first of a list, and returns whether there was any. */
int weft_trigger_end_first(Node *list, int cancelled);
extern Node weft_triggers_due;
/* Counts an event, as the options of an entry or a descriptor say. */
void weft_counter_count(const Reporter *, int failed, ptl_size_t bytes);
void weft_counter_free(void *);

/* Interfaces: interface.c and table.c */

typedef struct {
    int allocated, disabled;
    unsigned options;
    ptl_handle_eq_t queue;
    Node lists[2], unexpected;
    int lengths[2], arriving;
} Portal;

struct Interface {
    Object object;
    int index, users, closing, bundles;
    int counts[KINDS], headers, triggers, operations;
    ptl_ni_limits_t limits;
    ptl_sr_value_t registers[PTL_SR_LAST];
    ptl_process_t *map;
    ptl_size_t map_size;
    ptl_rank_t rank;
    Portal portals[PORTALS];
};

/* The bits of an interface's index. */
enum { MATCHING = 1, LOGICAL = 2, INTERFACES = 4 };

/* Returns an allocated one, or null. */
static inline Portal *weft_portal_find(Interface *ni, ptl_pt_index_t index)
{
    return ni && index < PORTALS && ni->portals[index].allocated ? &ni->portals[index] : NULL;
}

/* Messages: message.c */

typedef struct Sink Sink;

/* A peer, as this library knows it. */
typedef struct {
    Peer *peer;
    Node requests; /* that await an answer */
    Sink *sink;    /* for the next frame */
    uint64_t ended_at;
} Remote;

typedef struct Message {
    Node node;
    Transfer head, body;
    Remote *remote;
    int parts, error, more; /* more: its packet may wait for others */
    size_t size;            /* of data */
    char *bounce;
    void *owner;
    void (*sent)(void *owner, int error); /* may be null */
    Wire wire;
    _Alignas(8) char data[];
} Message;

/* Where a body goes. landed is called in the end, whatever happens. */
struct Sink {
    Transfer transfer;
    const Memory *memory;
    ptl_size_t offset, length, expected; /* the body has the last, and is cut to the one before */
    char *bounce;
    void (*landed)(Sink *, int error);
};

/* The tags of transfers. */
enum { HEAD, BODY, LANDING };

/* dispatch.c */
extern const LinkUser weft_message_user;

/* Returns one with room for that many bytes of data, or null. */
Message *weft_message_new(size_t size);
/* Returns one with a copy of the bytes, or else with a body that refers to them, and room for extra. */
Message *weft_message_of(const Memory *, ptl_size_t offset, ptl_size_t length, size_t extra);
/* Queues it, and frees it in the end. */
void weft_message_send(Message *, Remote *);
/* Hands the link one that is queued, and returns whether there was any. */
int weft_message_flush(void);
/* Puts data into the sink, or if there is more than INLINE, the remote's next frame. */
void weft_message_land(Remote *, Sink *, const char *data);
void weft_message_copy_in(Sink *, const char *data);
void weft_message_discard(Message *);
Remote *weft_remote_of(Peer *);

/* These take a frame that has been checked, and return 0 or an error that fails the peer. */
int weft_target_receive(Remote *, const Wire *, const char *data);
int weft_initiator_receive(Remote *, const Wire *, const char *data);
void weft_initiator_abandon(Remote *);

/* Entries: entry.c and target.c */

typedef struct {
    Object object;
    Node node;
    Memory memory;
    Reporter reporter;
    ptl_me_t me;
    ptl_pt_index_t portal;
    int list, linked, announced; /* announced: its unlinking has been */
    int users, headers;
    ptl_size_t offset; /* if it is managed locally */
} Entry;

/* A request at its target. On the overflow list, it stays as an unexpected header. */
typedef struct {
    Node node;
    Sink sink;
    Interface *ni;
    Remote *remote;
    Entry *entry; /* null if it has been refused */
    uint64_t id;
    int ack, promised;
    ptl_event_t event;
    int unexpected, complete;
    int claimed, unlinks; /* an entry has matched the header, and is used up by it */
    Reporter claimant;
} Delivery;

int weft_entry_matches(const Interface *, const ptl_me_t *, const ptl_event_t *);
/* Unlinks an entry that is used up, once the operation that did that has been given its place. */
void weft_entry_consume(Entry *);
/* Reports on one that has unlinked itself, and frees it, as far as its users allow. */
void weft_entry_settle(Entry *);
void weft_entry_free(void *);
/* Posts an entry's event unless an option, of those in muted or its own for successes, disables it. */
void weft_entry_report(Interface *, const Reporter *, ptl_event_t, unsigned muted);
/* Ends an unexpected header that is both claimed and complete. */
void weft_header_finish(Delivery *);

/* Atomic operations: atomic.c */

/* The size of the datatype, or 0 if the verb has no such operation on it. */
size_t weft_atomic_size(int verb, int operation, int datatype);
int weft_atomic_has_operand(int operation);
void weft_atomic_apply(int operation, int datatype, char *target, const char *source, const char *operand,
                       size_t bytes);

/* The network: network.c, address.c and directory.c */

/* Gives this process its id, and puts that in its address. */
int weft_network_name_self(weft_address *, ptl_pid_t);
/* A pid that a program has chosen is a port from here on, below those that Linux hands out. */
enum { FIRST_PORT = 20000 };

int weft_network_open(ptl_pid_t);
/* Fails if the provider refuses to close, and may therefore still use the memory of past transfers. */
int weft_network_close(void);
/* Returns null if there is no such process. */
Remote *weft_network_reach(ptl_process_t);
/* Whether a process cannot be reached because its build has another wire format. */
int weft_network_has_other_format(ptl_process_t);

/* Gives the address a process id, unless *id has one, and publishes it. */
int weft_directory_claim(const weft_address *, ptl_process_t *id);
int weft_directory_look_up(ptl_process_t, weft_address *);
void weft_directory_leave(void);

/* Progress: progress.c and state.c */

extern struct weft_portals {
    int users, aborted, open; /* open: the link is */
    int changed;              /* a queue or a counter has, or an object has become free */
    size_t backlog;           /* messages that the link does not have in packets yet */
    ptl_process_t self;
    ptl_uid_t uid;
    Interface *interfaces[INTERFACES];
    Link link;
    Pool pool;
    int keeps_pool;   /* a provider that has refused to close may still use it */
    Remote **remotes; /* by the peer's index */
    int32_t remote_room;
    Remote *starved;      /* is to be failed, outside the link's callbacks */
    int met_other_format; /* some peer has had another wire format */
    char why[WEFT_WHY];
} weft_portals;

/* Takes the lock. If the library is not initialised, it lets go again and returns 0. */
int weft_enter(void);
void weft_lock(void);
/* Sends what the call has queued, lets go of the lock, and returns its argument. */
int weft_leave(int result);
/* Drives the network, and lets go of the lock between turns, until look returns something other than pending.
 * It then returns that, or pending after the timeout. */
int weft_await(int (*look)(void *), void *arg, int pending, ptl_time_t milliseconds);
void weft_poll(void);
uint64_t weft_now(void); /* in nanoseconds */
int weft_progress_start(void);
void weft_progress_stop(void);

/* The body of an API function, whose argument may use the state. */
#define LOCKED(call) (weft_enter() ? weft_leave(call) : PTL_NO_INIT)

#pragma GCC visibility pop

#endif
