/* The stand-in's registered memory. A key that the provider chooses holds the region's address and a serial
 * number, so the other side can turn an address into the offset that the real provider wants. */
#include "adapter.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { ADDRESS_BITS = 48, SERIALS = 1 << (63 - ADDRESS_BITS) };
#define VERBS_NO_CACHE ((uint64_t)1 << 60)

/* The open regions of all domains. A lock guards both, since domains may be on different threads. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Region *by_serial[SERIALS];
static unsigned last_serial;

static uint64_t new_key(Region *r)
{
    pthread_mutex_lock(&lock);
    do
        last_serial = last_serial % (SERIALS - 1) + 1;
    while (by_serial[last_serial]);
    by_serial[last_serial] = r;
    r->key = (uint64_t)last_serial << ADDRESS_BITS | (uintptr_t)r->buf;
    pthread_mutex_unlock(&lock);
    return r->key;
}

static void forget_key(const Region *r)
{
    pthread_mutex_lock(&lock);
    if (r->adapter->mr_mode & FI_MR_PROV_KEY)
        by_serial[r->key >> ADDRESS_BITS] = NULL;
    pthread_mutex_unlock(&lock);
}

uint64_t real_offset(const Adapter *a, uint64_t address, uint64_t key)
{
    const uint64_t base = a->mr_mode & FI_MR_VIRT_ADDR ? key & (((uint64_t)1 << ADDRESS_BITS) - 1) : 0;
    if (address < base)
        breach("a remote access names an offset, where the provider wants an address");
    return address - base;
}

static void check_pins(const Region *r, const void *buf, size_t length)
{
    if (pins_stale(&r->pins, buf, length))
        breach("a stale registration: the process has released pinned pages of the %zu bytes at %p", length,
               buf);
}

void check_keys_in(Adapter *a, const void *message, size_t length)
{
    pthread_mutex_lock(&lock);
    for (uint64_t word, at = 0; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, (const char *)message + at, sizeof word);
        const Region *r = by_serial[(word >> ADDRESS_BITS) % SERIALS];
        if (r && r->key == word && r->adapter == a)
            check_pins(r, r->buf, r->length);
    }
    pthread_mutex_unlock(&lock);
}

Region *check_buffer(Adapter *a, const void *buf, size_t length, void *desc, uint64_t access)
{
    Region *r = desc;
    if (!r && length && a->mr_mode & FI_MR_LOCAL)
        breach("FI_MR_LOCAL: a buffer of %zu bytes has not been registered", length);
    if (!r)
        return NULL;
    const size_t offset = (const char *)buf - r->buf;
    if (r->adapter != a || r->mr.key != r->key)
        breach("a descriptor is not of an enabled region of this domain");
    if (offset > r->length || length > r->length - offset || access & ~r->access)
        breach("a region does not cover its operation's buffer, or does not allow the operation");
    check_pins(r, buf, length);
    return r;
}

static int close_region(struct fid *fid)
{
    Region *r = CONTAINER(fid, Region, mr.fid);
    Adapter *a = enter(r->adapter);
    if (r->users && a->real.ep && profile->mr_mode & FI_MR_LOCAL)
        breach("a region closes while %zu operations use it", r->users);
    a->open_regions--;
    a->bound_regions -= r->bound;
    pins_drop(&r->pins);
    forget_key(r);
    r->mr.key = FI_KEY_NOTAVAIL;
    if (!r->keeps_key) {
        fi_close(&r->real->fid);
        r->real = NULL;
    }
    if (r->real || r->users) {
        r->next = a->closed;
        a->closed = r;
    } else {
        free(r);
    }
    return leave(a, 0);
}

void free_closed_regions(Adapter *a)
{
    for (Region *r; (r = a->closed); free(r)) {
        a->closed = r->next;
        if (r->real)
            fi_close(&r->real->fid);
    }
}

static int bind_region(struct fid *fid, struct fid *to, uint64_t flags)
{
    Region *r = CONTAINER(fid, Region, mr.fid);
    if (!(r->adapter->mr_mode & FI_MR_ENDPOINT) || to != &r->adapter->ep.fid || flags || r->bound)
        return -FI_EINVAL;
    r->adapter->bound_regions += r->bound = 1;
    return 0;
}

static int enable_region(struct fid *fid, int command, void *arg)
{
    Region *r = CONTAINER(fid, Region, mr.fid);
    (void)arg;
    if (command != FI_ENABLE || !r->bound)
        return -FI_EINVAL;
    r->mr.key = r->key;
    return 0;
}

static int open_region(struct fid *fid, const void *buf, size_t length, uint64_t access, uint64_t offset,
                       uint64_t key, uint64_t flags, struct fid_mr **mr, void *context)
{
    static struct fi_ops object = {
        .size = sizeof object, .close = close_region, .bind = bind_region, .control = enable_region};
    Adapter *a = enter(CONTAINER(fid, Adapter, domain.fid));
    const int verbs = profile->habits & PINS_TO_WRITE;
    if (flags & ~(verbs ? VERBS_NO_CACHE : 0))
        return leave(a, -FI_EBADFLAGS);
    Region *r = malloc(sizeof *r);
    *r = (Region){.adapter = a, .buf = buf, .length = length, .access = access, .key = key};
    int err = a->mr_mode & FI_MR_ALLOCATED ? pins_take(&r->pins, buf, length) : 0;
    if (err && (verbs || access & (FI_RECV | FI_READ | FI_REMOTE_WRITE))) {
        free(r);
        return leave(a, err);
    }
    if (a->mr_mode & FI_MR_PROV_KEY)
        key = new_key(r);
    if ((err = fi_mr_reg(a->real.domain, buf, length, access, offset, key, 0, &r->real, context))) {
        forget_key(r);
        pins_drop(&r->pins);
        free(r);
        return leave(a, err);
    }
    r->keeps_key = a->keeps_keys && !flags && access & FI_REMOTE_WRITE;
    r->mr = (struct fid_mr){{.ops = &object}, r, a->mr_mode & FI_MR_ENDPOINT ? FI_KEY_NOTAVAIL : key};
    *mr = &r->mr;
    a->open_regions++;
    a->registrations++;
    return leave(a, 0);
}

struct fi_ops_mr region_calls = {.size = sizeof region_calls, .reg = open_region};
