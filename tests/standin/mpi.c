/* A stand-in for MPI on an RDMA adapter, to be preloaded. Each long buffer goes through UCX's real
 * registration cache, with its real memory hooks, and registering it takes real pins. MPI_Finalize reports
 * how many of the buffers had stale pins, where an adapter would have moved the wrong bytes. */
#include "pins.h"
#include <mpi.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucm/api/ucm.h>
#include <ucs/memory/rcache.h>

enum { LONG = 32 << 10, PAGE = 4096 };

typedef struct {
    ucs_rcache_region_t cached;
    Pins pins;
} Region;

static ucs_rcache_t *cache;
static _Atomic long buffers, registrations, stale;

static ucs_status_t pin(void *context, ucs_rcache_t *from, void *arg, ucs_rcache_region_t *r, uint16_t flags)
{
    (void)context, (void)from, (void)arg, (void)flags;
    registrations++;
    return pins_take(&((Region *)r)->pins, (void *)r->super.start, r->super.end - r->super.start)
               ? UCS_ERR_IO_ERROR
               : UCS_OK;
}

static void unpin(void *context, ucs_rcache_t *from, ucs_rcache_region_t *r)
{
    (void)context, (void)from;
    pins_drop(&((Region *)r)->pins);
}

static void describe(void *context, ucs_rcache_t *from, ucs_rcache_region_t *r, char *text, size_t size)
{
    (void)context, (void)from, (void)r, (void)size;
    *text = 0;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    static const ucs_rcache_ops_t ops = {pin, unpin, describe};
    const ucs_rcache_params_t params = {.region_struct_size = sizeof(Region),
                                        .alignment = PAGE,
                                        .max_alignment = PAGE,
                                        .ucm_events = UCM_EVENT_VM_UNMAPPED,
                                        .ucm_event_priority = 1000,
                                        .ops = &ops,
                                        .max_regions = -1ul,
                                        .max_size = -1ul,
                                        .max_unreleased = -1ul};
    if (ucs_rcache_create(&params, "stand-in", NULL, &cache) != UCS_OK)
        breach("cannot create UCX's registration cache");
    return PMPI_Init_thread(argc, argv, required, provided);
}

static void use(const void *buf, MPI_Aint count, MPI_Datatype type)
{
    int size;
    ucs_rcache_region_t *r;
    PMPI_Type_size(type, &size);
    if (count * size < LONG)
        return;
    if (ucs_rcache_get(cache, (void *)buf, count * size, PROT_READ | PROT_WRITE, NULL, &r) != UCS_OK)
        breach("cannot register %ld bytes at %p", (long)count * size, buf);
    buffers++;
    stale += pins_stale(&((Region *)r)->pins, buf, count * size);
    ucs_rcache_region_put(cache, r);
}

int MPI_Send(const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    use(buf, count, type);
    return PMPI_Send(buf, count, type, to, tag, comm);
}

int MPI_Isend(const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *r)
{
    use(buf, count, type);
    return PMPI_Isend(buf, count, type, to, tag, comm, r);
}

int MPI_Irecv(void *buf, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *r)
{
    use(buf, count, type);
    return PMPI_Irecv(buf, count, type, from, tag, comm, r);
}

int MPI_Imrecv(void *buf, int count, MPI_Datatype type, MPI_Message *message, MPI_Request *r)
{
    use(buf, count, type);
    return PMPI_Imrecv(buf, count, type, message, r);
}

int MPI_Win_create(void *base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    use(base, size, MPI_BYTE);
    return PMPI_Win_create(base, size, unit, info, comm, win);
}

int MPI_Finalize(void)
{
    fprintf(stderr, "stand-in: %ld buffers, %ld registrations, %ld stale\n", buffers, registrations, stale);
    return PMPI_Finalize();
}
