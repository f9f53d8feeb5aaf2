/* An endpoint's registrations, which it owns.
 *
 * Pinning pages takes about as long as sending them, and efa keeps no cache for its callers. So where a
 * provider pins, the registration of a transfer's buffer is kept for the next. That is safe only for Go's
 * heap, whose releases weft_heap.h records. */
#include "../heap/weft_heap.h"
#include "fabric.h"
#include <errno.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CACHED = 256, MAX_CACHED_BYTES = 1 << 30 };

/* rxm passes this flag to verbs for its own buffers. Without it, verbs keeps a closed region in its cache,
 * where the key goes on working. It is OFI_MR_NOCACHE in ofi_util.h. */
#define VERBS_NO_CACHE ((uint64_t)1 << 60)

static int lasts(int access)
{
    return access & WEFT_LASTING ||
           (access & (WEFT_REMOTE_READ | WEFT_REMOTE_WRITE) && !(access & WEFT_CONSTANT));
}

static int open_region(Endpoint *e, Registration *r)
{
    const uint64_t flags = lasts(r->access) && weft_offer_is(e->info, "verbs") ? VERBS_NO_CACHE : 0;
    const size_t key_size = e->info->domain_attr->mr_key_size;
    const uint64_t keys = key_size && key_size < 8 ? ((uint64_t)1 << 8 * key_size) - 1 : INT64_MAX;
    const struct iovec iov = {r->copy ? r->copy : r->buf, r->length};
    struct fi_mr_attr attr = {.mr_iov = &iov, .iov_count = 1, .access = FI_SEND | FI_WRITE};
    attr.access |= r->access & WEFT_CONSTANT ? 0 : FI_RECV | FI_READ;
    attr.access |= r->access & WEFT_REMOTE_READ ? FI_REMOTE_READ : 0;
    attr.access |= r->access & WEFT_REMOTE_WRITE ? FI_REMOTE_WRITE : 0;
    if (r->access & WEFT_DEVICE && !e->pretends) {
        attr.iface = FI_HMEM_CUDA;
        if (!e->driver.takes_device || (attr.device.cuda = weft_cuda_device(r->buf)) < 0)
            return e->driver.takes_device ? -EFAULT : -ENOTSUP;
    }
    int err = -FI_ENOKEY;
    for (int tries = 0; err == -FI_ENOKEY && tries < 100; tries++) { /* until a key is free */
        attr.requested_key = weft_fabric_random(e) & keys;
        err = attr.iface ? fi_mr_regattr(e->domain, &attr, flags, &r->mr)
                         : fi_mr_reg(e->domain, iov.iov_base, iov.iov_len, attr.access, 0, attr.requested_key,
                                     flags, &r->mr, NULL);
    }
    if (!err && e->mr_mode & FI_MR_ENDPOINT &&
        ((err = fi_mr_bind(r->mr, &e->ep->fid, 0)) || (err = fi_mr_enable(r->mr))))
        fi_close(&r->mr->fid);
    return err;
}

static void discard(Endpoint *e, Registration *r)
{
    free(r->copy);
    weft_pool_give(&e->pool, r, sizeof *r);
}

static int close_region(Endpoint *e, Registration *r)
{
    int err = fi_close(&r->mr->fid);
    if (!err) {
        list_remove(&r->node);
        discard(e, r);
    }
    return err;
}

static void uncache(Endpoint *e, Registration *r)
{
    list_remove(&r->node);
    list_insert(&e->regions, &r->node);
    e->cached_count--;
    e->cached_bytes -= r->length;
}

/* One that will not close stays among those in use, until the endpoint closes. */
static void evict(Endpoint *e, Node *node)
{
    uncache(e, OWNER(node, Registration, node));
    close_region(e, OWNER(node, Registration, node));
}

static void evict_all(Endpoint *e)
{
    while (!list_empty(&e->cached))
        evict(e, e->cached.next);
}

/* Whether the pages that are pinned are still the buffer's. */
static int is_current(Registration *r)
{
    const uint64_t before = r->releases;
    r->releases = weft_heap_releases();
    return r->releases == before || !weft_heap_released_since(before, (uintptr_t)r->buf, r->length);
}

void weft_fabric_expire(Endpoint *e)
{
    const uint64_t releases = weft_heap_releases();
    if (releases == e->releases)
        return;
    e->releases = releases;
    EACH (node, &e->cached) {
        if (!is_current(OWNER(node, Registration, node)))
            evict(e, node);
    }
}

/* The newest is always kept, however long it is. */
static void cache(Endpoint *e, Registration *r)
{
    while (e->cached_count == MAX_CACHED ||
           (e->cached_count && e->cached_bytes + r->length > MAX_CACHED_BYTES))
        evict(e, e->cached.next);
    list_remove(&r->node);
    list_insert(&e->cached, &r->node);
    e->cached_count++;
    e->cached_bytes += r->length;
}

/* A key gives a peer all of a registration, so a buffer that is offered to one must match exactly. */
static Registration *reuse(Endpoint *e, const char *buf, size_t length, int access)
{
    weft_fabric_expire(e);
    for (Node *node = e->cached.prev; node != &e->cached; node = node->prev) {
        Registration *r = OWNER(node, Registration, node);
        const size_t offset = (uintptr_t)buf - (uintptr_t)r->buf;
        const int fits = access & WEFT_REMOTE_READ ? offset == 0 && length == r->length
                                                   : offset <= r->length && length <= r->length - offset;
        if (r->access == access && fits) {
            uncache(e, r);
            return r;
        }
    }
    return NULL;
}

/* Cached registrations count against the limits on regions and on locked memory. */
static int open_or_make_room(Endpoint *e, Registration *r)
{
    int err = open_region(e, r);
    if (!err || weft_is_refusal(err) || !e->cached_count)
        return err;
    evict_all(e);
    return open_region(e, r);
}

static int create(Endpoint *e, char *buf, size_t length, int access, Registration **made)
{
    Registration *r = *made = weft_pool_take(&e->pool, sizeof *r);
    if (!r)
        return -ENOMEM;
    *r = (Registration){.buf = buf, .length = length, .access = access, .releases = weft_heap_releases()};
    const int brief = !lasts(access) && !(access & WEFT_DEVICE);
    r->cacheable = brief && e->mr_mode & FI_MR_ALLOCATED && weft_heap_owns((uintptr_t)buf, length);
    int err = open_or_make_room(e, r);
    if (weft_is_refusal(err) && brief && access & WEFT_CONSTANT && (r->copy = malloc(length))) {
        memcpy(r->copy, buf, length);
        r->cacheable = 0;
        err = open_or_make_room(e, r);
    }
    if (err)
        discard(e, r);
    else
        list_insert(&e->regions, &r->node);
    return err;
}

int weft_fabric_expose(weft_driver *d, char *buf, size_t length, int access, weft_region *region)
{
    Endpoint *e = (Endpoint *)d;
    Registration *r = reuse(e, buf, length, access);
    int err = r ? 0 : create(e, buf, length, access, &r);
    *region = (weft_region){0};
    if (err)
        return err;
    const uintptr_t origin = e->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)(r->copy ? r->copy : r->buf) : 0;
    *region = (weft_region){r, r, fi_mr_key(r->mr), origin + (buf - r->buf)};
    return 0;
}

void weft_fabric_withdraw(weft_driver *d, weft_region *region)
{
    Endpoint *e = (Endpoint *)d;
    Registration *r = region->handle;
    if (r->cacheable && is_current(r))
        cache(e, r);
    else if (close_region(e, r))
        return;
    *region = (weft_region){0};
}

int weft_fabric_withdraw_all(Endpoint *e)
{
    int last = 0;
    evict_all(e);
    EACH (node, &e->regions) {
        int err = close_region(e, OWNER(node, Registration, node));
        last = err ? err : last;
    }
    return last;
}
