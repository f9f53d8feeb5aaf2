/* A stand-in for libfabric on an adapter, to be named in WEFT_OFI_LIB. It offers the provider that STANDIN
 * names, holds its caller to that provider's rules, and has the real tcp;ofi_rxm move the data over loopback.
 * A broken rule gives the error that the provider would give. Where hardware would corrupt data or go slowly
 * instead, the process ends with a message.
 *
 * STANDIN_FAULT makes one thing go wrong: "domain" does not open, the "name" is too long to hold, or the
 * endpoint does not "close". With STANDIN_COUNT, each endpoint says at its end how often it has registered.
 *
 * Only the calls that Weft makes are there. */
#ifndef STANDIN_ADAPTER_H
#define STANDIN_ADAPTER_H

#include "pins.h"
#include <netinet/in.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#define CONTAINER(pointer, Type, field) ((Type *)((char *)(pointer)-offsetof(Type, field)))

/* A provider's habits, beyond those that an fi_info can state. */
enum {
    NEEDS_1_18 = 1,      /* for a caller of an older API, it leaves RDMA off */
    PINS_TO_WRITE = 2,   /* so read-only memory cannot be registered */
    KEEPS_KEYS = 4,      /* a closed region's key goes on working, unless the caller has opted out */
    SIZES_QUEUE = 8,     /* the completion queue also holds events that the caller never sees */
    POLLS_RARELY = 16,   /* one read of the completion queue in 21 looks at the network */
    DESCRIBES_ROOM = 32, /* a buffer's release has an entry of its own, which points at the room left */
    IP_ADDRESSES = 64,
    NO_ATOMICS = 128,
};

typedef struct {
    const char *setting, *provider, *domains[2];
    int mr_mode, habits;
    uint64_t mode;
    enum fi_av_type av_type;
    size_t name_size, inject_size, queue_size;
} Profile;

extern const Profile *profile;
int has_fault(const char *name);

/* A domain, with the one endpoint that Weft opens on it. */
typedef struct {
    struct fid_domain domain;
    struct fid_av av;
    struct fid_cq cq;
    struct fid_ep ep;
    struct {
        struct fi_info *info;
        struct fid_fabric *fabric;
        struct fid_domain *domain;
        struct fid_av *av;
        struct fid_cq *cq;
        struct fid_ep *ep;
    } real;
    int mr_mode, keeps_keys;
    _Atomic int entered;
    size_t open_regions, bound_regions, registrations, sends, reads;
    struct Region *closed;           /* those whose keys still work */
    struct fi_cq_data_entry release; /* the next entry, if it has a context */
} Adapter;

typedef struct Region {
    struct fid_mr mr;
    struct fid_mr *real;
    Adapter *adapter;
    const char *buf;
    size_t length, users;
    uint64_t access, key;
    int bound, keeps_key;
    Pins pins;
    struct Region *next;
} Region;

/* These bracket a call, since a domain takes one thread at a time. */
Adapter *enter(Adapter *);
ssize_t leave(Adapter *, ssize_t result);

/* Returns the real provider's offer, on a port of loopback that may be 0. */
struct fi_info *real_offer(uint64_t caps, in_port_t port);
int real_fabric(struct fi_fabric_attr *, struct fid_fabric **);
int open_domain(struct fid_fabric *, struct fi_info *, struct fid_domain **, void *);

/* Returns the real provider's number for a peer. */
fi_addr_t real_route(fi_addr_t);

extern struct fi_ops_mr region_calls;

/* Checks that an operation's buffer has been registered as the provider demands. Returns the region, if any.
 */
Region *check_buffer(Adapter *, const void *buf, size_t length, void *desc, uint64_t access);

/* Checks the pins of each region whose key is in a message, since the receiver is about to use it. */
void check_keys_in(Adapter *, const void *message, size_t length);

/* Returns the offset in a peer's region that an operation means. */
uint64_t real_offset(const Adapter *, uint64_t address, uint64_t key);

void free_closed_regions(Adapter *);

extern struct fi_ops_msg message_calls;
extern struct fi_ops_rma access_calls;
extern struct fi_ops_atomic atomic_calls;
extern struct fi_ops_cq queue_calls;

#endif
