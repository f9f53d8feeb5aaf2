/* A net's registrations. One is shared by all who ask for memory within it, and is not kept beyond them,
 * since nothing would say when that memory is unmapped. */
#include "net.h"
#include <errno.h>

static int covers(const weft_memory *m, const char *buf, size_t length)
{
    size_t offset = (uintptr_t)buf - (uintptr_t)m->buf;
    return offset <= m->length && length <= m->length - offset;
}

static weft_memory *find(weft_net *net, const char *buf, size_t length)
{
    EACH (node, &net->memories) {
        if (covers(OWNER(node, weft_memory, node), buf, length))
            return OWNER(node, weft_memory, node);
    }
    return NULL;
}

int weft_net_register(weft_net *net, char *buf, size_t length, int device, weft_memory **made)
{
    HOLD(weft_port_gate(net->port));
    weft_driver *d = net->driver;
    if (device && !d->takes_device)
        return -ENOTSUP;
    if (length > PTRDIFF_MAX || (length && !buf))
        return -EINVAL;
    weft_memory *m = find(net, buf, length);
    if (!m || m->device != (device != 0)) {
        if (!(m = weft_pool_take(&net->pool, sizeof *m)))
            return -ENOMEM;
        *m = (weft_memory){.net = net, .buf = buf, .length = length, .device = device != 0};
        const int access = WEFT_REMOTE_READ | (device ? WEFT_DEVICE : 0);
        int err = length ? d->calls->expose(d, buf, length, access, &m->region) : 0;
        /* Read-only memory goes without, and so each message from it is registered by itself. */
        if (err && (device || !weft_is_refusal(err))) {
            weft_pool_give(&net->pool, m, sizeof *m);
            return err;
        }
        list_insert(net->memories.next, &m->node);
    }
    m->users++;
    *made = m;
    return 0;
}

void weft_net_deregister(weft_memory *m)
{
    if (!m || --m->users)
        return;
    HOLD(weft_port_gate(m->net->port));
    if (m->region.handle)
        m->net->driver->calls->withdraw(m->net->driver, &m->region);
    list_remove(&m->node);
    weft_pool_give(&m->net->pool, m, sizeof *m);
}

weft_memory *weft_net_use(weft_net *net, const weft_part *part, weft_request *r, int *error)
{
    weft_memory *m = !part->length ? NULL : part->memory ? part->memory : find(net, part->buf, part->length);
    r->buf = part->buf;
    r->length = part->length;
    r->registered = r->direct = 0;
    if (part->length > PTRDIFF_MAX || (part->length && !part->buf) ||
        (m && (m->net != net || !covers(m, part->buf, part->length)))) {
        *error = -EINVAL;
        return NULL;
    }
    if (m) {
        m->users++;
        r->registered = m->region.handle != NULL;
        r->direct = m->device;
        r->region = m->region;
        r->region.base += part->buf - m->buf;
    }
    return m;
}
