/* Memory descriptors: the memory that an initiator sends from and receives into. */
#include "internal.h"
#include <stdlib.h>

static int describe(ptl_handle_ni_t handle, const ptl_md_t *md, ptl_handle_md_t *bound)
{
    const unsigned known = (2 * PTL_MD_UNRELIABLE - 1) | PTL_MD_EVENT_CT_BYTES;
    Interface *ni = weft_object_find(handle, INTERFACE);
    if (!ni || !md || !bound || md->options & ~known || !weft_object_fits(ni, md->eq_handle, QUEUE) ||
        !weft_object_fits(ni, md->ct_handle, COUNTER))
        return PTL_ARG_INVALID;
    Descriptor *d = weft_object_new(ni, DESCRIPTOR, sizeof *d, ni->limits.max_mds);
    int err = d ? weft_memory_open(&d->memory, ni, md->start, md->length, md->options) : PTL_NO_SPACE;
    if (!err) {
        d->reporter = (Reporter){md->eq_handle, md->ct_handle, md->options, NULL};
        *bound = d->object.handle;
    } else if (d) {
        weft_descriptor_free(d);
    }
    return err;
}

int PtlMDBind(ptl_handle_ni_t ni, const ptl_md_t *md, ptl_handle_md_t *bound)
{
    return LOCKED(describe(ni, md, bound));
}

void weft_descriptor_free(void *descriptor)
{
    Descriptor *d = descriptor;
    free(d->memory.vector);
    weft_object_free(&d->object, sizeof *d);
}

static int release(Descriptor *d)
{
    if (!d || d->users)
        return d ? PTL_IN_USE : PTL_ARG_INVALID;
    weft_descriptor_free(d);
    return PTL_OK;
}

int PtlMDRelease(ptl_handle_md_t md)
{
    return LOCKED(release(weft_object_find(md, DESCRIPTOR)));
}
