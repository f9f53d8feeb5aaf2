/* The link: ordered frames, bulk reads and credits between peers, over a driver. wire.h has its protocol.
 * The user owns each transfer and its buffer. The link owns its peers and packets. */
#ifndef WEFT_LINK_H
#define WEFT_LINK_H

#include "driver.h"
#include "list.h"
#include "pool.h"
#include "weft_port.h"
#include "wire.h"

#pragma GCC visibility push(hidden)

/* A message on its way out, or an access to a peer's memory, such as the one that reads a message in. */
typedef struct {
    Node node;
    char *buf;
    size_t length;
    uint64_t tag;
    int stage;  /* one of those below */
    int chunks; /* in flight */
    size_t asked;
    uint64_t id; /* of its offer; 0 for an access that the user has asked for */
    weft_access access;
    weft_region region;
    int registered, direct; /* as in weft_request; such a region is the user's, and has no handle here */
} Transfer;
enum { IDLE, QUEUED, OFFERED, RECALLING, RECALL_SENT, FETCHING };

typedef struct Packet Packet;

typedef struct {
    weft_address address;
    uint64_t route;
    int32_t index;
    int error;                  /* why it has failed */
    unsigned said, heard, owed; /* a bit for each kind of frame */
    Node busy;                  /* in the link's list while it has something to send or read */
    int watchers;               /* the user counts here what waits for it, so that its silence is noticed */
    int probed;                 /* the user sets this for the same end, and each tick clears it */
    int silence;                /* in ticks */

    Node sends, offers, recalls, answers;
    Packet *open; /* being filled */
    int in_flight;
    uint32_t sent, spent, allowed, packet_size;
    uint64_t offered;

    Node early, fetches, chunks; /* early holds packets that have overtaken another */
    int chunk_count, stall;      /* stall is in ticks, since a chunk last completed */
    size_t chunk_bytes, early_bytes;
    uint32_t received, charged, released, granted;
} Peer;

#define BIT(kind) (1u << (kind))

static inline int has_ended(const Peer *peer)
{
    return peer->error || peer->heard & BIT(BYE);
}

/* A message that has come. The user calls weft_link_release, weft_link_fetch or weft_link_decline for each.
 */
typedef struct {
    uint64_t tag;
    size_t length;
    const char *data;   /* of a short one, until the callback returns */
    const Offer *offer; /* of a long one, likewise */
} Arrival;

typedef struct Link Link;

/* What the link tells its user, who may answer only with the three calls above. */
typedef struct {
    /* Returns 0, or an error that fails the peer. */
    int (*arrived)(Link *, Peer *, const Arrival *);
    /* The peer would like an offer back. The user declines it, unless it has begun to fetch it. */
    void (*recalled)(Link *, Peer *, uint64_t tag, uint64_t id);
    void (*completed)(Link *, Peer *, Transfer *, int error);
    /* No more messages will come from the peer. */
    void (*ended)(Link *, Peer *, int error);
} LinkUser;

enum { INBOXES = 4 };

/* A buffer that the driver fills with packets. */
typedef struct {
    weft_op op;
    weft_region region;
    int posted;
    size_t filled, reported; /* where the packets so far end, and their bytes */
} Inbox;

struct Link {
    weft_driver *driver;
    const LinkUser *user;
    weft_port_config config;
    Pool pool;
    Peer **peers, **by_id; /* by_id is a hash table of twice the room */
    int32_t count, room;
    int32_t senders; /* the peers that share the budget */
    Node busy, spare_packets;
    void *packets; /* all that were made */
    Inbox inboxes[INBOXES];
    int unposted, closing, first_loss;
    int reuses_ids; /* the user sets this if a new peer may have the id of one that has ended */
    uint64_t next_tick, linger_until, events;
};

int weft_link_open(Link *, weft_driver *, const weft_port_config *, const LinkUser *);
int weft_link_peer(Link *, const weft_address *, Peer **);
/* Adds one even if its id is known, which from then on means the new one. */
int weft_link_add_peer(Link *, const weft_address *, Peer **);
int weft_link_poll(Link *);
int weft_link_shutdown(Link *);
/* After an error, the network may use the buffers of pending transfers for good, and nothing has been freed.
 */
int weft_link_close(Link *);

/* Each transfer ends with completed, perhaps before the call returns. */
void weft_link_send(Link *, Peer *, Transfer *, int more);
void weft_link_recall(Link *, Peer *, Transfer *);

/* These take effect at the next weft_link_serve, which polling includes. Release returns whether the peer
 * should hear of it now. Fetch carries out the transfer's access, and then answers its offer. */
int weft_link_release(Link *, Peer *, size_t length);
void weft_link_fetch(Link *, Peer *, Transfer *);
void weft_link_decline(Link *, Peer *, uint64_t id, int outcome);
void weft_link_serve(Link *);

/* The rest is shared by the link's own files. */

struct Packet {
    weft_op op;
    Node node;
    Peer *peer;
    weft_region region;
    void *next_made;
    _Alignas(64) char data[];
};

/* A piece of a remote access that is in flight. */
typedef struct {
    weft_op op;
    Node node;
    Peer *peer;
    Transfer *transfer; /* null once the peer has failed */
} Chunk;

/* An ANSWER that waits for room in a packet. */
typedef struct {
    Node node;
    Answer answer;
} Reply;

/* A packet that waits for an earlier one. */
typedef struct {
    Node node;
    size_t length;
    uint32_t number;
    char data[];
} Early;

Peer *weft_link_find(Link *, uint64_t id);
void weft_link_fail(Link *, Peer *, int error);
void weft_link_finish(Link *, Peer *, Transfer *, int error);
void weft_link_end_sends(Link *, Peer *, int error);
uint32_t weft_link_window(const Link *);

/* Has more credit sent to the peer if it is due, and returns whether it is enough to be worth a packet now.
 */
int weft_link_review_credit(Link *, Peer *);

/* These return whether the peer is left with work for which it must be served again. */
int weft_link_push(Link *, Peer *, int more);
int weft_link_pull(Link *, Peer *);

/* These take a completion. */
void weft_link_packet_sent(Link *, const weft_completion *);
void weft_link_chunk_done(Link *, const weft_completion *);
void weft_link_inbox_filled(Link *, const weft_completion *);
int weft_link_post_inboxes(Link *);

static inline void wake(Link *link, Peer *peer)
{
    if (list_empty(&peer->busy))
        list_insert(&link->busy, &peer->busy);
}

/* A pseudo-frame in owed: any packet will do. */
enum { NEWS = 0 };

static inline void owe(Link *link, Peer *peer, int kind)
{
    peer->owed |= BIT(kind);
    wake(link, peer);
}

#pragma GCC visibility pop

#endif
