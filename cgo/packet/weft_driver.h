/* What the packet path needs of a network: reliable packets in any order, and remote reads.
 * The caller owns each operation and its buffer, and keeps both in place until the operation completes or the
 * driver is closed. One thread at a time may use a driver. Errors are negative errno values. */
#ifndef WEFT_DRIVER_H
#define WEFT_DRIVER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a call that starts an operation returns, other than an error. */
enum { WEFT_DONE, WEFT_PENDING };

/* Names an endpoint. It is plain data, which can be sent to a host of the same byte order. */
typedef struct {
    uint64_t id; /* random, and never 0 */
    uint8_t length;
    char provider[23];
    uint8_t name[64];
} weft_address;

/* Who may use a region. Every region may be a local buffer, which with WEFT_CONSTANT is only read.
 * WEFT_DEVICE marks CUDA memory. */
enum { WEFT_LOCAL = 0, WEFT_REMOTE_READ = 1, WEFT_REMOTE_WRITE = 2, WEFT_CONSTANT = 4, WEFT_DEVICE = 8 };

/* Registered memory. A peer names its first byte by key and base. */
typedef struct {
    void *handle; /* null if there is no region */
    void *local;  /* for the operations whose buffers lie in it */
    uint64_t key, base;
} weft_region;

/* Messages need only the first three. */
enum weft_verb {
    WEFT_OP_SEND,
    WEFT_OP_RECV_MANY, /* packets, one after another, until less than packet_size is left */
    WEFT_OP_READ,
    WEFT_OP_WRITE,
    WEFT_OP_ATOMIC,
    WEFT_OP_FETCH,  /* buf holds the operand, and at WEFT_RESULT_AT gets the old value */
    WEFT_OP_COMPARE /* likewise, and at WEFT_COMPARE_AT holds the value to compare with */
};
enum { WEFT_RESULT_AT = 16, WEFT_COMPARE_AT = 32, WEFT_ATOMIC_BYTES = 48 };

typedef struct {
    void *scratch[8]; /* the driver's */
    int verb;
    int confirm; /* a send completes only once it has been delivered */
    uint64_t route;
    char *buf;
    size_t length;
    void *local;
    uint64_t key, offset;    /* of remote memory; the offset includes the region's base */
    int datatype, operation; /* of an atomic, as libfabric numbers them */
    size_t count;            /* its elements */
} weft_op;

typedef struct {
    weft_op *op;
    int error;
    int last;   /* the operation is over; only WEFT_OP_RECV_MANY has other completions */
    char *data; /* where WEFT_OP_RECV_MANY has put a packet, or null */
    size_t length;
} weft_completion;

typedef struct weft_driver weft_driver;

struct weft_driver_calls {
    /* Gives the route to an address, which may have come off the wire. -EPROTOTYPE means another provider,
     * and -ELOOP that this provider cannot join two endpoints of one process. */
    int (*insert)(weft_driver *, const weft_address *, uint64_t *route);
    int (*expose)(weft_driver *, char *buf, size_t length, int access, weft_region *);
    /* Clears the region. One that the provider refuses to close is left as it was. */
    void (*withdraw)(weft_driver *, weft_region *);
    /* WEFT_PENDING, WEFT_DONE if no completion will follow, or an error. After -EAGAIN, poll and try again.
     */
    int (*post)(weft_driver *, weft_op *);
    /* Makes progress, and returns the number of completions. */
    int (*poll)(weft_driver *, weft_completion *, int most);
    /* A monotonic clock, in milliseconds. */
    uint64_t (*clock)(weft_driver *);
    /* Drops the operations in progress, withdraws the regions that are left, and frees the driver. */
    void (*close)(weft_driver *);
    /* The most elements that one atomic operation of this kind takes, or 0 if there is none. May be null. */
    size_t (*atomic_limit)(weft_driver *, int verb, int datatype, int operation);
};

struct weft_driver {
    const struct weft_driver_calls *calls;
    weft_address address;
    size_t packet_size;  /* the longest packet */
    size_t max_transfer; /* the longest message or remote access */
    int needs_local;     /* every buffer must lie in a region */
    int takes_device;    /* it can expose WEFT_DEVICE memory */
    int needs_polling;   /* a target answers remote accesses only when it polls */
};

/* Describes an error from any of Weft's calls. */
const char *weft_strerror(int error);

#ifdef __cplusplus
}
#endif

#endif
