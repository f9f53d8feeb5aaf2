/* What the files of the libfabric driver share. */
#ifndef WEFT_FABRIC_INTERNAL_H
#define WEFT_FABRIC_INTERNAL_H

#include "list.h"
#include "pool.h"
#include "weft_fabric.h"
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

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

/* Returns the best match, which the caller frees, or null with the reason in why. */
struct fi_info *weft_fabric_choose(const Library *, const weft_fabric_query *, weft_provider *, char *why);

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
    size_t inject_size;
    size_t sending; /* operations in flight, which must not overrun the queue */
    uint64_t random;
    Node regions;
    Pool pool;
} Endpoint;

extern const struct weft_driver_calls weft_fabric_calls;
void weft_fabric_close(weft_driver *);
uint64_t weft_fabric_random(Endpoint *);

/* For the shm provider: the first names the endpoint before it is enabled, and the second claims its file
 * after. */
int weft_shm_name(Endpoint *);
void weft_shm_claim(Endpoint *);

/* Two shm endpoints of one process share a mapping, which crashes libfabric 2.6 at once, and any version when
 * one of them closes. */
int weft_shm_shares_process(const weft_address *own, const weft_address *other);

#pragma GCC visibility pop

#endif
