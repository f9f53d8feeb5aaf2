/* The stand-in's domain, address vector, completion queue and endpoint: how they open, name peers and close.
 */
#include "adapter.h"
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Adapter *enter(Adapter *a)
{
    if (a->entered++)
        breach("two threads are in a domain of FI_THREAD_DOMAIN");
    return a;
}

ssize_t leave(Adapter *a, ssize_t result)
{
    a->entered--;
    return result;
}

/* A map gives its peers numbers that mean nothing to the caller. */
static const fi_addr_t scramble = 0x7e57000000abcd00;

fi_addr_t real_route(fi_addr_t route)
{
    if (profile->av_type == FI_AV_MAP && (route ^ scramble) >> 32)
        breach("%#lx is not in the address vector", route);
    return profile->av_type == FI_AV_MAP ? route ^ scramble : route;
}

/* An address that is not IP's has the port in its second word, and zeros for the rest. */
enum { PORT_AT = 4 };

static int get_name(fid_t fid, void *name, size_t *size)
{
    struct sockaddr_in ip;
    const size_t room = *size;
    int err = fi_getname(&CONTAINER(fid, Adapter, ep.fid)->real.ep->fid, &ip, &(size_t){sizeof ip});
    *size = has_fault("name") ? 1024 : profile->name_size;
    if (err || room < *size)
        return err ? err : -FI_ETOOSMALL;
    memset(name, has_fault("name") ? 0xff : 0, *size);
    if (profile->habits & IP_ADDRESSES)
        memcpy(name, &ip, sizeof ip);
    else
        memcpy((char *)name + PORT_AT, &ip.sin_port, sizeof ip.sin_port);
    return 0;
}

static int insert(struct fid_av *av, const void *name, size_t count, fi_addr_t *route, uint64_t flags,
                  void *context)
{
    Adapter *a = enter(CONTAINER(av, Adapter, av));
    struct sockaddr_in ip = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (profile->habits & IP_ADDRESSES)
        memcpy(&ip, name, sizeof ip);
    else
        memcpy(&ip.sin_port, (const char *)name + PORT_AT, sizeof ip.sin_port);
    for (size_t i = sizeof ip; i < profile->name_size; i++) {
        if (((const char *)name)[i])
            breach("byte %zu of an address has changed", i);
    }
    int inserted = fi_av_insert(a->real.av, &ip, count, route, flags, context);
    if (inserted == 1 && profile->av_type == FI_AV_MAP)
        *route ^= scramble;
    return leave(a, inserted);
}

static int close_av(struct fid *fid)
{
    Adapter *a = CONTAINER(fid, Adapter, av.fid);
    return a->real.ep ? -FI_EBUSY : fi_close(&a->real.av->fid);
}

static int open_av(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **av, void *context)
{
    static struct fi_ops object = {.size = sizeof object, .close = close_av};
    static struct fi_ops_av calls = {.size = sizeof calls, .insert = insert};
    Adapter *a = CONTAINER(domain, Adapter, domain);
    if (profile->av_type != FI_AV_UNSPEC && attr->type != FI_AV_UNSPEC && attr->type != profile->av_type)
        return -FI_EINVAL;
    *(*av = &a->av) = (struct fid_av){.fid.ops = &object, .ops = &calls};
    return fi_av_open(a->real.domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &a->real.av, context);
}

static int close_queue(struct fid *fid)
{
    Adapter *a = CONTAINER(fid, Adapter, cq.fid);
    return a->real.ep ? -FI_EBUSY : fi_close(&a->real.cq->fid);
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq, void *context)
{
    enum { CXI_DEFAULT = 131072 };
    static struct fi_ops object = {.size = sizeof object, .close = close_queue};
    Adapter *a = CONTAINER(domain, Adapter, domain);
    if (profile->habits & SIZES_QUEUE && attr->size && attr->size < CXI_DEFAULT)
        breach("a completion queue of %zu entries is smaller than the provider's own", attr->size);
    *(*cq = &a->cq) = (struct fid_cq){.fid.ops = &object, .ops = &queue_calls};
    return fi_cq_open(a->real.domain, attr, &a->real.cq, context);
}

static int close_endpoint(struct fid *fid)
{
    Adapter *a = CONTAINER(fid, Adapter, ep.fid);
    if (a->bound_regions)
        breach("the endpoint cannot close while %zu regions are bound to it", a->bound_regions);
    int err = has_fault("close") ? -FI_EBUSY : fi_close(&a->real.ep->fid);
    if (!err)
        a->real.ep = NULL;
    return err;
}

static int bind_endpoint(struct fid *fid, struct fid *to, uint64_t flags)
{
    Adapter *a = CONTAINER(fid, Adapter, ep.fid);
    return fi_ep_bind(a->real.ep, to == &a->av.fid ? &a->real.av->fid : &a->real.cq->fid, flags);
}

static int control_endpoint(struct fid *fid, int command, void *arg)
{
    return fi_control(&CONTAINER(fid, Adapter, ep.fid)->real.ep->fid, command, arg);
}

static int set_option(fid_t fid, int level, int name, const void *value, size_t size)
{
    return fi_setopt(&CONTAINER(fid, Adapter, ep.fid)->real.ep->fid, level, name, value, size);
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context)
{
    static struct fi_ops object = {
        .size = sizeof object, .close = close_endpoint, .bind = bind_endpoint, .control = control_endpoint};
    static struct fi_ops_ep options = {.size = sizeof options, .setopt = set_option};
    static struct fi_ops_cm names = {.size = sizeof names, .getname = get_name};
    Adapter *a = CONTAINER(domain, Adapter, domain);
    a->ep = (struct fid_ep){.fid.ops = &object,
                            .ops = &options,
                            .cm = &names,
                            .msg = &message_calls,
                            .rma = &access_calls,
                            .atomic = info->caps & FI_ATOMIC ? &atomic_calls : NULL};
    int err = fi_endpoint(a->real.domain, a->real.info, &a->real.ep, context);
    *ep = err ? NULL : &a->ep;
    return err;
}

static int close_domain(struct fid *fid)
{
    Adapter *a = CONTAINER(fid, Adapter, domain.fid);
    if (a->real.ep || a->open_regions)
        breach("the domain closes before its endpoint, or before %zu regions", a->open_regions);
    if (getenv("STANDIN_COUNT"))
        fprintf(stderr, "stand-in: %zu registrations\n", a->registrations);
    free_closed_regions(a);
    fi_close(&a->real.domain->fid);
    fi_close(&a->real.fabric->fid);
    fi_freeinfo(a->real.info);
    free(a);
    return 0;
}

static int control_domain(struct fid *fid, int command, void *arg)
{
    enum { CXI_SET_PROV_KEY_CACHE = -(0xccc << 16) + 7 };
    const struct fi_fid_var *variable = arg;
    if (strcmp(profile->provider, "cxi") != 0 || command != FI_SET_VAL ||
        variable->name != CXI_SET_PROV_KEY_CACHE)
        return -FI_ENOSYS;
    CONTAINER(fid, Adapter, domain.fid)->keeps_keys = *(bool *)variable->val;
    return 0;
}

int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context)
{
    static struct fi_ops object = {.size = sizeof object, .close = close_domain, .control = control_domain};
    static struct fi_ops_domain calls = {
        .size = sizeof calls, .av_open = open_av, .cq_open = open_queue, .endpoint = open_endpoint};
    const struct sockaddr_in *ip = info->src_addr;
    (void)fabric;
    if (has_fault("domain"))
        return -FI_ENODEV;
    if (profile->mr_mode & ~info->domain_attr->mr_mode)
        return -FI_EINVAL;
    Adapter *a = calloc(1, sizeof *a);
    a->domain = (struct fid_domain){.fid.ops = &object, .ops = &calls, .mr = &region_calls};
    a->mr_mode = info->domain_attr->mr_mode;
    a->keeps_keys = profile->habits & KEEPS_KEYS;
    a->real.info = real_offer(info->caps, ip ? ntohs(ip->sin_port) : 0);
    if (!a->real.info || real_fabric(a->real.info->fabric_attr, &a->real.fabric) ||
        fi_domain(a->real.fabric, a->real.info, &a->real.domain, context))
        breach("the real tcp;ofi_rxm does not open");
    *domain = &a->domain;
    return 0;
}
