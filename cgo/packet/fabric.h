/* What the files of the libfabric driver share. */
#ifndef WEFT_FABRIC_INTERNAL_H
#define WEFT_FABRIC_INTERNAL_H

#include "driver.h"
#include "list.h"
#include "pool.h"
#include "weft_fabric.h"
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <string.h>
#include <strings.h>

#pragma GCC visibility push(hidden)

/* libfabric's only exported functions. The rest are inline, and go through its objects. */
typedef struct {
    int (*getinfo)(uint32_t, const char *, const char *, uint64_t, const struct fi_info *, struct fi_info **);
    struct fi_info *(*dupinfo)(const struct fi_info *);
    void (*freeinfo)(struct fi_info *);
    int (*fabric)(struct fi_fabric_attr *, struct fid_fabric **, void *);
    const char *(*strerror)(int);
    uint32_t (*version)(void);
    int (*getparams)(struct fi_param **, int *);
    void (*freeparams)(struct fi_param *);
} Library;

/* Returns the library, or null with the reason in why. */
const Library *weft_fabric_library(char *why);

/* Whether CUDA's driver is loaded, and libfabric was built for it. shm grants device memory regardless. */
int weft_cuda_usable(const Library *);

/* Returns the number of the CUDA device that has some memory, or -1. */
int weft_cuda_device(const void *);

/* Whether name is an offer's provider, or the one at the bottom of its layers. */
static inline int weft_offer_is(const struct fi_info *info, const char *name)
{
    const char *provider = info->fabric_attr->prov_name;
    size_t n = strlen(name);
    return strncasecmp(provider, name, n) == 0 && (!provider[n] || provider[n] == ';');
}

/* Returns the endpoints that this driver can use and that have what is needed, the best provider first. The
 * order is the same in every process of a host. The caller frees the list. */
struct fi_info *weft_fabric_offers(const Library *, unsigned need);

/* Returns the offers that fit a query, in the order in which to try them, or null with the reason in why. */
struct fi_info *weft_fabric_candidates(const Library *, const weft_fabric_query *, char *why);

weft_provider weft_offer_describe(const struct fi_info *, unsigned can);

/* Fills in the speed, the PCI path and the GUID of a device that has its provider set. */
void weft_offer_locate(const struct fi_info *, weft_device *);

/* Moves to the front of a list the adapter that is nearest to this process, among those that the first
 * offer's provider has on its network. */
void weft_fabric_prefer_nearest(struct fi_info **list);

/* What a provider gets for an operation. They lie in one array, so that a completion's can be checked. */
typedef struct Context {
    struct fi_context2 provider;
    void *desc;
    weft_op *op; /* null while a send's is free */
    int posted;  /* of a receive's */
    struct Context *next_free;
} Context;

/* The first are for receives. */
enum { RECEIVE_CONTEXTS = 64, MAX_SEND_CONTEXTS = 1 << 16 };

/* Addresses may be this long, if all that weft_address has no room for is zeros. */
enum { MAX_NAME = 4096 };

typedef struct {
    weft_driver driver;
    const Library *library;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    int shm_fd;           /* or -1 */
    int mr_mode, old_shm; /* old_shm is that provider before 1.18 */
    int pretends;         /* device memory is the host's */
    int reads_per_poll;   /* of the completion queue, while it is empty */
    size_t inject_size;
    uint64_t random;

    Context *contexts, *free_contexts;
    size_t contexts_used, context_room; /* the room keeps sends from overrunning the provider's queue */

    Node regions; /* the registrations in use */
    Node cached;  /* those that are kept for reuse, the oldest first */
    size_t cached_count, cached_bytes;
    uint64_t releases; /* weft_heap_releases, when the cache was last checked */
    Pool pool;
} Endpoint;

/* A region's handle, and also its local. */
typedef struct {
    Node node;
    struct fid_mr *mr;
    char *buf;
    size_t length;
    int access;
    char *copy; /* if not null, this is what has been registered, in the place of buf */
    int cacheable;
    uint64_t releases; /* weft_heap_releases, when its pages were last known to be buf's */
} Registration;

extern const struct weft_driver_calls weft_fabric_calls;

static inline uint64_t weft_fabric_random(Endpoint *e)
{
    uint64_t z = e->random += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

/* The driver's calls for memory. A withdrawal that fails leaves the region as it was. */
int weft_fabric_expose(weft_driver *, char *buf, size_t length, int access, weft_region *);
void weft_fabric_withdraw(weft_driver *, weft_region *);

/* Closes the cached registrations of memory that Go has released. It costs one load if there has been none.
 */
void weft_fabric_expire(Endpoint *);

/* Closes all the registrations that it can, and returns the last error. */
int weft_fabric_withdraw_all(Endpoint *);

/* For the shm provider: the first names the endpoint before it is enabled, and the second claims its file
 * after. */
int weft_shm_name(Endpoint *);
void weft_shm_claim(Endpoint *);

/* Two shm endpoints of one process share a mapping, which crashes libfabric 2.6 at once, and any version when
 * one of them closes. */
int weft_shm_shares_process(const weft_address *own, const weft_address *other);

#pragma GCC visibility pop

#endif
