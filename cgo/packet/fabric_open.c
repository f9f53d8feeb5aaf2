/* Opens and closes a libfabric endpoint, with the objects that only it uses. */
#define _GNU_SOURCE
#include "../signals/weft_signals.h"
#include "fabric.h"
#include "sizes.h"
#include <errno.h>
#include <netinet/in.h>
#include <rdma/fi_cm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* The longest message that goes in a packet. docs/performance.md has the measurements. */
static size_t eager_limit(const char *provider)
{
    static const struct {
        const char *provider;
        size_t limit;
    } measured[] = {
        {"tcp;ofi_rxm", 16352}, {"tcp", 65504},        {"sockets", 65504},
        {"shm", 4064},          {"udp;ofi_rxd", 1248}, /* one datagram: rxd loses track of a longer packet
                                                          that finds no inbox */
    };
    for (size_t i = 0; i < sizeof measured / sizeof *measured; i++) {
        if (strcmp(measured[i].provider, provider) == 0)
            return measured[i].limit;
    }
    return 8160;
}

uint64_t weft_fabric_random(Endpoint *e)
{
    uint64_t z = e->random += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

static int configure(Endpoint *e, const weft_fabric_query *q, const weft_provider *p, char *why)
{
    struct fi_info *info = e->info;
    weft_driver *d = &e->driver;
    int *mode = &info->domain_attr->mr_mode;
    int shm = strcmp(p->name, "shm") == 0;
    if (shm && q->need & (WEFT_CAN_RMA |
                          WEFT_CAN_ATOMIC)) /* without an order, it goes round the target's check of keys */
        info->tx_attr->msg_order |= FI_ORDER_RAW;
    if (strcmp(p->name, "sockets") == 0) /* whose own thread would spin against the caller */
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
    d->needs_polling = info->domain_attr->data_progress != FI_PROGRESS_AUTO;
    d->takes_device = q->need & WEFT_CAN_DEVICE_MEMORY || q->force & WEFT_FORCE_DEVICE;
    e->pretends = (q->force & WEFT_FORCE_DEVICE) != 0;
    d->needs_local = (*mode & FI_MR_LOCAL) != 0;
    d->max_transfer = info->ep_attr->max_msg_size;
    if (weft_driver_size_packets(d, q, eager_limit(p->name), why))
        return -EINVAL;
    memcpy(d->address.provider, p->name, strnlen(p->name, sizeof d->address.provider - 1));
    if (getrandom(&e->random, sizeof e->random, 0) < 0 ||
        getrandom(&d->address.id, sizeof d->address.id, 0) < 0) {
        snprintf(why, WEFT_WHY, "getrandom: %s", strerror(errno));
        return -EIO;
    }
    d->address.id |= 1;
    return 0;
}

/* The queue has no descriptor to wait on, which would add a fifth to the latency of tcp. */
static int open_queue(Endpoint *e)
{
    size_t size = e->info->tx_attr->size + e->info->rx_attr->size;
    struct fi_cq_attr attr = {.format = FI_CQ_FORMAT_DATA, .size = size < 8192 ? 8192 : size};
    return fi_cq_open(e->domain, &attr, &e->cq, NULL);
}

/* Before fi_enable, as the manual asks, this crashes shm before 1.18. After it, later ones ignore it. */
static int set_least_room(Endpoint *e, int enabled)
{
    if (enabled != e->old_shm)
        return 0;
    return fi_setopt(&e->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &e->driver.packet_size,
                     sizeof(size_t));
}

static int build(Endpoint *e, char *why)
{
    weft_address *a = &e->driver.address;
    size_t length = sizeof a->name;
    int err, shm = strcmp(a->provider, "shm") == 0;
#define STEP(what, call)                                                                                     \
    if ((err = (call)))                                                                                      \
    return snprintf(why, WEFT_WHY, "provider \"%s\": %s: %s", a->provider, what, weft_strerror(err)), err
    STEP("fi_fabric", e->library->fabric(e->info->fabric_attr, &e->fabric, NULL));
    STEP("fi_domain", fi_domain(e->fabric, e->info, &e->domain, NULL));
    STEP("fi_av_open", fi_av_open(e->domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &e->av, NULL));
    STEP("fi_cq_open", open_queue(e));
    STEP("fi_endpoint", fi_endpoint(e->domain, e->info, &e->ep, NULL));
    STEP("fi_setname", shm ? weft_shm_name(e) : 0);
    STEP("fi_ep_bind", fi_ep_bind(e->ep, &e->av->fid, 0));
    STEP("fi_ep_bind", fi_ep_bind(e->ep, &e->cq->fid, FI_TRANSMIT | FI_RECV));
    STEP("fi_setopt", set_least_room(e, 0));
    STEP("fi_enable", fi_enable(e->ep));
    STEP("fi_setopt", set_least_room(e, 1));
    STEP("fi_getname", fi_getname(&e->ep->fid, a->name, &length));
#undef STEP
    a->length = length;
    if (shm)
        weft_shm_claim(e);
    return 0;
}

int weft_fabric_open(const weft_fabric_query *q, weft_driver **driver, weft_provider *chosen, char *why)
{
    weft_provider provider;
    const Library *lib = weft_fabric_library(why);
    struct fi_info *info = lib ? weft_fabric_choose(lib, q, &provider, why) : NULL;
    *driver = NULL;
    if (!info)
        return lib ? -ENOTSUP : -ELIBACC;
    Endpoint *e = malloc(sizeof *e);
    if (!e) {
        lib->freeinfo(info);
        strcpy(why, "out of memory");
        return -ENOMEM;
    }
    *e = (Endpoint){.driver.calls = &weft_fabric_calls, .library = lib, .info = info, .shm_fd = -1};
    list_init(&e->regions);

    struct weft_signals signals; /* shm installs handlers with its first endpoint */
    weft_signals_save(&signals);
    int err = configure(e, q, &provider, why);
    err = err ? err : build(e, why);
    weft_signals_restore(&signals);
    if (err) {
        weft_fabric_close(&e->driver);
        return err;
    }
    if (chosen)
        *chosen = provider;
    *driver = &e->driver;
    return 0;
}

void weft_fabric_close(weft_driver *driver)
{
    Endpoint *e = (Endpoint *)driver;
#define CLOSE(object) ((object) ? fi_close(&(object)->fid) : 0)
    CLOSE(e->ep);
    while (!list_empty(&e->regions))
        driver->calls->withdraw(driver, &(weft_region){.handle = e->regions.next});
    CLOSE(e->cq);
    CLOSE(e->av);
    CLOSE(e->domain);
    CLOSE(e->fabric);
#undef CLOSE
    if (e->shm_fd >= 0)
        close(e->shm_fd);
    e->library->freeinfo(e->info);
    weft_pool_free(&e->pool);
    free(e);
}
