/* Opens a libfabric endpoint, with the objects that only it uses. */
#define _GNU_SOURCE
#include "../signals/weft_signals.h"
#include "fabric.h"
#include "sizes.h"
#include <errno.h>
#include <netinet/in.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* The longest message that goes in a packet. docs/performance.md has the measurements. */
static size_t eager_limit(const char *provider)
{
    if (strstr(provider,
               ";ofi_rxd")) /* one datagram: rxd loses track of a longer packet that finds no inbox */
        return 1248;
    if (strstr(provider, ";ofi_rxm")) /* one of its own buffers */
        return 16352;
    if (strcmp(provider, "tcp") == 0 || strcmp(provider, "sockets") == 0 || strcmp(provider, "psm3") == 0)
        return 65504;
    return strcmp(provider, "shm") == 0 ? 4064 : 8160;
}

static int configure(Endpoint *e, const weft_fabric_query *q, char *why)
{
    struct fi_info *info = e->info;
    const char *provider = info->fabric_attr->prov_name;
    weft_driver *d = &e->driver;
    int *mode = &info->domain_attr->mr_mode;
    int shm = strcmp(provider, "shm") == 0;
    if (shm && q->need & (WEFT_CAN_RMA |
                          WEFT_CAN_ATOMIC)) /* without an order, it goes round the target's check of keys */
        info->tx_attr->msg_order |= FI_ORDER_RAW;
    if (strcmp(provider, "sockets") == 0) /* whose own thread would spin against the caller */
        info->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    struct sockaddr_in *ip = info->src_addr;
    if (q->port && info->src_addrlen == sizeof *ip && ip->sin_family == AF_INET)
        ip->sin_port = htons(q->port);
    e->old_shm = shm && e->library->version() < FI_VERSION(1, 18);
    *mode |= (q->force & WEFT_FORCE_LOCAL ? FI_MR_LOCAL : 0) |
             (q->force & WEFT_FORCE_KEYS ? FI_MR_PROV_KEY : 0) |
             (q->force & WEFT_FORCE_ADDRESSES ? FI_MR_VIRT_ADDR | FI_MR_ALLOCATED : 0);
    e->mr_mode = *mode;
    e->inject_size = info->tx_attr->inject_size;
    /* psm3 looks at its sockets once in 21 reads, and a caller that sleeps between polls would sleep as
     * often.
     */
    e->reads_per_poll = weft_offer_is(info, "psm3") ? 21 : 1;
    d->needs_polling = info->domain_attr->data_progress != FI_PROGRESS_AUTO;
    d->takes_device = q->need & WEFT_CAN_DEVICE_MEMORY || q->force & WEFT_FORCE_DEVICE;
    e->pretends = (q->force & WEFT_FORCE_DEVICE) != 0;
    d->needs_local = (*mode & FI_MR_LOCAL) != 0;
    d->max_transfer = info->ep_attr->max_msg_size;
    if (weft_driver_size_packets(d, q, eager_limit(provider), why))
        return -EINVAL;
    memcpy(d->address.provider, provider, strnlen(provider, sizeof d->address.provider - 1));
    if (getrandom(&e->random, sizeof e->random, 0) < 0 ||
        getrandom(&d->address.id, sizeof d->address.id, 0) < 0) {
        snprintf(why, WEFT_WHY, "getrandom: %s", strerror(errno));
        return -EIO;
    }
    d->address.id |= 1;
    const size_t queue = info->tx_attr->size; /* opx says SIZE_MAX */
    e->contexts_used = RECEIVE_CONTEXTS;
    e->context_room = RECEIVE_CONTEXTS + (queue && queue < MAX_SEND_CONTEXTS ? queue : MAX_SEND_CONTEXTS);
    if (!(e->contexts = calloc(e->context_room, sizeof *e->contexts)))
        return strcpy(why, "out of memory"), -ENOMEM;
    return 0;
}

/* The queue has no descriptor to wait on, which would add a fifth to the latency of tcp. cxi's must also hold
 * the events of messages that nothing has received, so it gets the size that the site has set. */
static int open_queue(Endpoint *e)
{
    enum { LEAST = 8192, MOST_RECEIVES = 1 << 16 };
    const size_t receives = e->info->rx_attr->size,
                 size = e->context_room - RECEIVE_CONTEXTS +
                        (receives < MOST_RECEIVES ? receives : MOST_RECEIVES);
    struct fi_cq_attr attr = {.format = FI_CQ_FORMAT_DATA};
    attr.size = weft_offer_is(e->info, "cxi") ? 0 : size < LEAST ? LEAST : size;
    return fi_cq_open(e->domain, &attr, &e->cq, NULL);
}

/* A provider that cannot do as asked has no such habit either, so the results are of no interest. */
static void set_provider_options(Endpoint *e, unsigned need)
{
    enum {
        CXI_SET_PROV_KEY_CACHE = -(0xccc << 16) + 7,
        CUDA_API_PERMITTED = 10
    }; /* as in libfabric 2's headers */
    bool no = false;
    /* Otherwise a region's key goes on working after it has been closed. */
    if (weft_offer_is(e->info, "cxi") && need & (WEFT_CAN_RMA | WEFT_CAN_ATOMIC))
        fi_set_val(&e->domain->fid, CXI_SET_PROV_KEY_CACHE, &no);
    /* From API 1.18, efa may otherwise call CUDA, which can deadlock beside NCCL's kernels. */
    if (weft_offer_is(e->info, "efa") && need & WEFT_CAN_DEVICE_MEMORY)
        fi_setopt(&e->ep->fid, FI_OPT_ENDPOINT, CUDA_API_PERMITTED, &no, sizeof no);
}

/* Some providers want room for 1,024 bytes, and fill a part. */
static int read_name(Endpoint *e)
{
    weft_address *a = &e->driver.address;
    _Alignas(8) char name[MAX_NAME] = "";
    size_t length = sizeof name;
    int err = fi_getname(&e->ep->fid, name, &length);
    if (err || length > sizeof name)
        return err ? err : -FI_ETOOSMALL;
    while (length > sizeof a->name && !name[length - 1])
        length--;
    if (length > sizeof a->name)
        return -ENAMETOOLONG;
    memcpy(a->name, name, a->length = length);
    return 0;
}

static int check_atomics(Endpoint *e)
{
    return e->driver.calls->atomic_limit(&e->driver, WEFT_OP_FETCH, FI_UINT64, FI_SUM) ? 0 : -ENOTSUP;
}

/* Before fi_enable, as the manual asks, this crashes shm before 1.18. After it, later ones ignore it. */
static int set_least_room(Endpoint *e, int enabled)
{
    if (enabled != e->old_shm)
        return 0;
    return fi_setopt(&e->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &e->driver.packet_size,
                     sizeof(size_t));
}

static int build(Endpoint *e, unsigned need, char *why)
{
    const char *provider = e->info->fabric_attr->prov_name;
    int err, shm = strcmp(provider, "shm") == 0;
#define STEP(what, call)                                                                                     \
    if ((err = (call)))                                                                                      \
    return snprintf(why, WEFT_WHY, "provider \"%.32s\": %s: %s", provider, what, weft_strerror(err)), err
    STEP("fi_fabric", e->library->fabric(e->info->fabric_attr, &e->fabric, NULL));
    STEP("fi_domain", fi_domain(e->fabric, e->info, &e->domain, NULL));
    STEP("fi_av_open",
         fi_av_open(e->domain, &(struct fi_av_attr){.type = e->info->domain_attr->av_type}, &e->av, NULL));
    STEP("fi_cq_open", open_queue(e));
    STEP("fi_endpoint", fi_endpoint(e->domain, e->info, &e->ep, NULL));
    set_provider_options(e, need);
    STEP("fi_setname", shm ? weft_shm_name(e) : 0);
    STEP("fi_ep_bind", fi_ep_bind(e->ep, &e->av->fid, 0));
    STEP("fi_ep_bind", fi_ep_bind(e->ep, &e->cq->fid, FI_TRANSMIT | FI_RECV));
    STEP("fi_setopt", set_least_room(e, 0));
    STEP("fi_enable", fi_enable(e->ep));
    STEP("fi_setopt", set_least_room(e, 1));
    STEP("fi_getname, for an address that Weft can hold in 64 bytes", read_name(e));
    STEP("fi_fetch_atomicvalid", need & WEFT_CAN_ATOMIC ? check_atomics(e) : 0);
#undef STEP
    if (shm)
        weft_shm_claim(e);
    return 0;
}

/* Sets *final if the error is one that another provider would not mend. */
static int open_offer(const Library *lib, const struct fi_info *offer, const weft_fabric_query *q,
                      weft_driver **driver, int *final, char *why)
{
    struct fi_info *info = lib->dupinfo(offer);
    Endpoint *e = info ? malloc(sizeof *e) : NULL;
    *final = 1;
    if (!e) {
        lib->freeinfo(info);
        return strcpy(why, "out of memory"), -ENOMEM;
    }
    *e = (Endpoint){.driver.calls = &weft_fabric_calls, .library = lib, .info = info, .shm_fd = -1};
    list_init(&e->regions);
    list_init(&e->cached);

    struct weft_signals signals; /* shm installs handlers with its first endpoint */
    weft_signals_save(&signals);
    int err = configure(e, q, why);
    if (!err) {
        err = build(e, q->need, why);
        *final = (q->port && err == -EADDRINUSE) || err == -EMFILE || err == -ENFILE;
    }
    weft_signals_restore(&signals);
    if (err)
        weft_driver_close(&e->driver);
    else
        *driver = &e->driver;
    return err;
}

/* Loopback is no substitute for an interface that has failed, since peers on other hosts would wait in vain.
 */
static int is_last_resort(const struct fi_info *list, const struct fi_info *offer)
{
    for (; list != offer && strcmp(offer->domain_attr->name, "lo") == 0; list = list->next) {
        if (weft_offer_is(list, offer->fabric_attr->prov_name) && strcmp(list->domain_attr->name, "lo") != 0)
            return 1;
    }
    return 0;
}

int weft_fabric_open(const weft_fabric_query *q, weft_driver **driver, weft_provider *chosen, char *why)
{
    const Library *lib = weft_fabric_library(why);
    struct fi_info *list = lib ? weft_fabric_candidates(lib, q, why) : NULL;
    *driver = NULL;
    if (!list)
        return lib ? -ENOTSUP : -ELIBACC;
    int result = 0, final = 0;
    for (const struct fi_info *offer = list; offer && !*driver && !final; offer = offer->next) {
        char reason[WEFT_WHY];
        if (is_last_resort(list, offer))
            continue;
        int err = open_offer(lib, offer, q, driver, &final, reason);
        if (err && (offer == list || final)) { /* otherwise the best one's error says the most */
            result = err;
            strcpy(why, reason);
        }
        if (!err && chosen)
            *chosen = weft_offer_describe(offer,
                                          q->need | (offer->caps & FI_REMOTE_COMM ? WEFT_CAN_LEAVE_HOST : 0));
    }
    lib->freeinfo(list);
    return *driver ? 0 : result;
}
