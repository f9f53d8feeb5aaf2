/* Baseline: the patterns of an ordinary MPI program, which calls MPI_Init and has one thread. Each NAME
 * is that of the same case in `weft bench`. BYTES is the size of a message, or of one rank's block.
 *
 * With -multiple it asks for MPI_THREAD_MULTIPLE and has an idle thread, as Weft has to. That shows what the
 * library charges for that.
 *
 *   plain [-multiple] SECONDS BYTES NAME...
 *   NAME is SendPingPong, SendBurst, Halo, Barrier, DoubleAllreduce, FixedBcast or Alltoall. */
#include "harness.h"
#include <string.h>
#include <unistd.h>

/* GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif

enum { PER_BURST = 64 };

static int ints;
static int *out, *in; /* two blocks each */

static void ping_pong(int tag, long rounds)
{
    for (long round = 0; round < rounds; round++) {
        if (rank == 0)
            MPI_Send(out, ints, MPI_INT, 1, tag, MPI_COMM_WORLD);
        MPI_Recv(in, ints, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            MPI_Send(out, ints, MPI_INT, 0, tag, MPI_COMM_WORLD);
    }
}

static void burst(int tag, long rounds)
{
    for (long round = 0; round < rounds; round++) {
        if (rank == 0) {
            for (int i = 0; i < PER_BURST; i++)
                MPI_Send(out, ints, MPI_INT, 1, tag, MPI_COMM_WORLD);
            MPI_Recv(in, 1, MPI_INT, 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            for (int i = 0; i < PER_BURST; i++)
                MPI_Recv(in, ints, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(out, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
        }
    }
}

static void halo(int thread, long rounds)
{
    (void)thread;
    int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    for (long round = 0; round < rounds; round++) {
        MPI_Request requests[4];
        MPI_Irecv(in, ints, MPI_INT, left, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(in + ints, ints, MPI_INT, right, 1, MPI_COMM_WORLD, &requests[1]);
        MPI_Isend(out, ints, MPI_INT, right, 0, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(out + ints, ints, MPI_INT, left, 1, MPI_COMM_WORLD, &requests[3]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
}

static void barrier(int thread, long rounds)
{
    (void)thread;
    for (long round = 0; round < rounds; round++)
        MPI_Barrier(MPI_COMM_WORLD);
}

static void allreduce(int thread, long rounds)
{
    (void)thread;
    for (long round = 0; round < rounds; round++)
        MPI_Allreduce(out, in, ints / 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void bcast(int thread, long rounds)
{
    (void)thread;
    for (long round = 0; round < rounds; round++)
        MPI_Bcast(in, ints, MPI_INT, 0, MPI_COMM_WORLD);
}

static void alltoall(int thread, long rounds)
{
    (void)thread;
    for (long round = 0; round < rounds; round++)
        MPI_Alltoall(out, ints, MPI_INT, in, ints, MPI_INT, MPI_COMM_WORLD);
}

static const struct pattern {
    const char *name;
    body_fn *body;
    int messages;
} patterns[] = {
    {"SendPingPong", ping_pong, 2},
    {"SendBurst", burst, PER_BURST},
    {"Halo", halo, 1},
    {"Barrier", barrier, 1},
    {"DoubleAllreduce", allreduce, 1},
    {"FixedBcast", bcast, 1},
    {"Alltoall", alltoall, 1},
    {NULL, NULL, 0},
};

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    int multiple = argc > 1 && strcmp(argv[1], "-multiple") == 0, granted;
    if (multiple) {
        pthread_t
            thread; /* Until a process has had a second thread, glibc's mutexes use no atomic instruction. */
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &granted);
        require(pthread_create(&thread, NULL, idle, NULL) == 0, "cannot start a thread");
    } else {
        MPI_Init(&argc, &argv);
    }
    argc -= multiple;
    argv += multiple;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(ranks == 2, "two ranks are needed");
    require(argc >= 4, "usage: plain [-multiple] SECONDS BYTES NAME...");
    int bytes = atoi(argv[2]);
    require(bytes >= 8 && bytes % 8 == 0, "BYTES is not a positive multiple of 8");
    ints = bytes / 4;
    size_t room = 2 * (size_t)bytes;
    require(posix_memalign((void **)&out, 4096, room) == 0 && posix_memalign((void **)&in, 4096, room) == 0,
            "out of memory");
    memset(out, 1, room); /* As doubles these are normal numbers, which add at full speed. */
    memset(in, 1, room);
    for (int i = 3; i < argc; i++) {
        const struct pattern *p = patterns;
        while (p->name && strcmp(p->name, argv[i]) != 0)
            p++;
        require(p->name != NULL, "NAME is unknown");
        char name[64];
        snprintf(name, sizeof name, "%s/bytes=%d", p->name, bytes);
        measure(name, p->body, MAIN_THREAD, p->messages, atof(argv[1]));
    }
    free(out);
    free(in);
    return stop();
}
