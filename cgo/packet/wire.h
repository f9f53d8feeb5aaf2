/* The link's protocol. A packet is a header and then frames, each padded to 8 bytes, in the hosts' byte
 * order.
 *
 * Each side numbers its packets, and the other takes them in that order. Packet 0 holds HELLO alone, and no
 * other is sent before the peer's HELLO has come.
 *
 *   message, short:  DATA  ------------------------>
 *   message, long:   OFFER ------------------------>
 *                    [RECALL] --------------------->   if the send is cancelled
 *                          <------------------------   remote reads, once a receive has matched
 *                          <------------------------   ANSWER
 *   closing:         REFUSE ----------------------->   "I take no more", once my reads have been answered
 *                    BYE   ------------------------>   "I send no more", once my offers have been
 *                          <------------------------   FAREWELL: "all that you sent is here", once my
 * accesses are over silence:         PING  ------------------------>
 *                          <------------------------   any packet
 *
 * REFUSE voids the peer's sends and offers. A side that closes is done with a peer when it has had FAREWELL
 * or REFUSE from it, and has itself delivered one of them.
 *
 * DATA and OFFER cost credit. Each header says how much the peer may have spent in all, modulo 2^32. */
#ifndef WEFT_WIRE_H
#define WEFT_WIRE_H

#include "weft_driver.h"

typedef struct {
    uint64_t from; /* the id in the sender's address */
    uint32_t number, credit;
} Header;

enum { HELLO = 1, DATA, OFFER, RECALL, ANSWER, PING, REFUSE, BYE, FAREWELL };

typedef struct {
    uint32_t kind, length; /* of the body that follows */
    uint64_t tag;
} Frame;

/* Raise the version with any change to this protocol, to the notices of connections, or to Portals' headers.
 * Packet 0 must keep its layout in all versions, since it is how two builds find out that they differ. */
enum { WIRE_VERSION = 0x57460001, MIN_PACKET = 256, MAX_PACKET = 1 << 20 };

typedef struct {
    uint32_t version, packet_size;
    uint64_t to;
    weft_address address;
} Hello;

typedef struct {
    uint64_t id, length, key, base;
} Offer;

/* The body of ANSWER. That of RECALL is the id alone. */
enum { TAKEN, RECALLED, UNREADABLE };
typedef struct {
    uint64_t id, outcome;
} Answer;

static inline size_t padded(size_t length)
{
    return (length + 7) & ~(size_t)7;
}

/* What a frame costs: its body, and what the receiver needs to queue it. */
static inline uint32_t cost_of(size_t length)
{
    return (uint32_t)length + 128;
}

#endif
