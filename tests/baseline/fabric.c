/* Baseline: libfabric's own messages on one reliable endpoint, from one thread that polls. MPI only swaps
 * the addresses. A stream makes one send for each message, and is measured with several numbers in flight.
 *
 *   fabric SECONDS PROVIDER pingpong|stream|ring BYTES */
#include "harness.h"
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <string.h>

enum { MAX_DEPTH = 256 };

static struct fi_info *info;
static struct fid_cq *cq;
static struct fid_ep *ep;
static fi_addr_t peer;
static size_t bytes;
static int depth;
static long sent, received, sends_done, receives_done;
static char *out, *in;

static void progress(void)
{
    struct fi_cq_msg_entry entries[32];
    ssize_t n = fi_cq_read(cq, entries, 32);
    require(n > 0 || n == -FI_EAGAIN, "an operation failed");
    while (n-- > 0)
        ++*(entries[n].flags & FI_RECV ? &receives_done : &sends_done);
}

static void start_send(char *buf, size_t length)
{
    ssize_t err;
    int inject = length <= info->tx_attr->inject_size;
    while ((err = inject ? fi_inject(ep, buf, length, peer) : fi_send(ep, buf, length, NULL, peer, NULL)) ==
           -FI_EAGAIN)
        progress();
    require(err == 0, "a send failed");
    sent++;
    sends_done += inject;
}

static void start_receive(char *buf, size_t length)
{
    require(fi_recv(ep, buf, length, NULL, FI_ADDR_UNSPEC, NULL) == 0, "a receive failed");
    received++;
}

static void finish(long sends_left, long receives_left)
{
    while (sent - sends_done > sends_left || received - receives_done > receives_left)
        progress();
}

static void bounce(int thread, long rounds)
{
    (void)thread;
    for (long round = 0; round < rounds; round++) {
        if (rank == 0)
            start_send(out, bytes);
        start_receive(in, bytes);
        finish(0, 0);
        if (rank == 1)
            start_send(out, bytes);
    }
    finish(0, 0);
}

static void stream(int thread, long rounds)
{
    (void)thread;
    for (long round = 0; round < rounds; round++) {
        finish(depth - 1, depth - 1);
        if (rank == 0)
            start_send(out + round % depth * bytes, bytes);
        else
            start_receive(in + round % depth * bytes, bytes);
    }
    finish(0, 0);
    rank == 0 ? start_receive(in, 1) : start_send(out, 1); /* the sender may have messages left to push */
    finish(0, 0);
}

static void ring(int thread, long rounds)
{
    (void)thread;
    for (long round = 0; round < rounds; round++) {
        finish(depth - 1, depth - 1);
        start_receive(in + round % depth * bytes, bytes);
        start_send(out + round % depth * bytes, bytes);
    }
    finish(0, 0);
    bounce(0, 1);
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    require(argc == 5 && (bytes = atol(argv[4])) > 0,
            "usage: fabric SECONDS PROVIDER pingpong|stream|ring BYTES");
    struct fi_info *hints = fi_allocinfo();
    hints->caps = FI_MSG;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->fabric_attr->prov_name = strdup(argv[2]);
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    char names[2][FI_NAME_MAX];
    size_t length = FI_NAME_MAX;
    require(!fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info) &&
                !fi_fabric(info->fabric_attr, &fabric, NULL) && !fi_domain(fabric, info, &domain, NULL) &&
                !fi_av_open(domain, &(struct fi_av_attr){0}, &av, NULL) &&
                !fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG}, &cq, NULL) &&
                !fi_endpoint(domain, info, &ep, NULL) && !fi_ep_bind(ep, &av->fid, 0) &&
                !fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV) && !fi_enable(ep) &&
                !fi_getname(&ep->fid, names[rank], &length),
            "cannot open an endpoint");
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, names, FI_NAME_MAX, MPI_BYTE, MPI_COMM_WORLD);
    require(fi_av_insert(av, names[1 - rank], 1, &peer, 0, NULL) == 1, "cannot add the peer");

    const int most = bytes > 1 << 20 ? 4 : bytes > 65536 ? 16 : MAX_DEPTH;
    require(!posix_memalign((void **)&out, 4096, most * bytes) &&
                !posix_memalign((void **)&in, 4096, most * bytes),
            "out of memory");
    memset(out, 1, most * bytes);
    memset(in, 1, most * bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    bounce(0, 2); /* to connect */
    if (strcmp(argv[3], "pingpong") == 0)
        measure("PingPong", bounce, 1, 2, atof(argv[1]));
    for (depth = 1; strcmp(argv[3], "stream") == 0 && depth <= most; depth *= 4)
        measure("Stream", stream, 1, 1, atof(argv[1]));
    for (depth = 1; strcmp(argv[3], "ring") == 0 && depth <= most; depth *= 4)
        measure("Ring", ring, 1, 1, atof(argv[1]));
    MPI_Barrier(MPI_COMM_WORLD);
    fi_close(&ep->fid);
    return MPI_Finalize();
}
