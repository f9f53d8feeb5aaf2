/* Baseline: threaded two-sided MPI: each thread of rank 0 streams messages to its twin on rank 1,
 * over a communicator of their own. No one way is the fastest on every library, so this prints one line
 * for each, and the comparison takes the best. The first and last int of each message are checked.
 *
 *   stream SECONDS BYTES THREADS [blocking] */
#include "harness.h"
#include <sched.h>
#include <string.h>

enum { BATCH = 64 };

static int ints;
static MPI_Comm comms[MAX_THREADS];
static int *buffers[MAX_THREADS];

static void stamp(int *msg, long n)
{
    msg[0] = msg[ints - 1] = (int)n;
}

static void check(const int *msg, long n)
{
    require(msg[0] == (int)n && msg[ints - 1] == (int)n, "wrong payload");
}

/* Where in its page a blocking call's message starts, in ints. Some processors copy faster from off the
 * boundary. */
static int skew;

static void blocking(int thread, long rounds)
{
    int *msg = buffers[thread] + skew;
    for (long n = 0; n < rounds; n++) {
        if (rank == 0) {
            stamp(msg, n);
            MPI_Send(msg, ints, MPI_INT, 1, 0, comms[thread]);
        } else {
            MPI_Recv(msg, ints, MPI_INT, 0, 0, comms[thread], MPI_STATUS_IGNORE);
            check(msg, n);
        }
    }
}

/* Keeps BATCH messages in flight. A thread that yields while it waits does better where threads outnumber
 * cores. */
static void batches(int thread, long rounds, int yield)
{
    MPI_Request requests[BATCH];
    MPI_Status statuses[BATCH];
    for (long round = 0; round < rounds; round++) {
        for (int i = 0; i < BATCH; i++) {
            int *msg = buffers[thread] + (size_t)i * ints;
            if (rank == 0) {
                stamp(msg, round * BATCH + i);
                MPI_Isend(msg, ints, MPI_INT, 1, 0, comms[thread], &requests[i]);
            } else {
                MPI_Irecv(msg, ints, MPI_INT, 0, 0, comms[thread], &requests[i]);
            }
        }
        if (!yield)
            MPI_Waitall(BATCH, requests, statuses);
        for (int done = !yield, tries = 1; !done; tries++) {
            MPI_Testall(BATCH, requests, &done, statuses);
            if (!done && tries % BATCH == 0)
                sched_yield();
        }
        for (int i = 0; rank == 1 && i < BATCH; i++)
            check(buffers[thread] + (size_t)i * ints, round * BATCH + i);
    }
}

static void batched(int thread, long rounds)
{
    batches(thread, rounds, 0);
}

static void yielding(int thread, long rounds)
{
    batches(thread, rounds, 1);
}

/* The threads of a rank take turns, a whole pass each, so that none contends for MPI's own locks. */
static void in_turn(int thread, long rounds)
{
    static pthread_mutex_t mu = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
    static int turn;
    pthread_mutex_lock(&mu);
    while (turn != thread)
        pthread_cond_wait(&changed, &mu);
    blocking(thread, rounds);
    turn = buffers[thread + 1] ? thread + 1 : 0;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mu);
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int all = argc == 4;
    require(all || (argc == 5 && strcmp(argv[4], "blocking") == 0),
            "usage: stream SECONDS BYTES THREADS [blocking]");
    double seconds = atof(argv[1]);
    int threads = atoi(argv[3]);
    ints = atoi(argv[2]) / (int)sizeof(int);
    require(ints >= 1 && threads >= 1 && threads < MAX_THREADS, "BYTES or THREADS is out of range");
    for (int t = 0; t < threads; t++) {
        size_t bytes = (size_t)(all ? BATCH : 1) * ints * sizeof(int);
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[t]);
        require(posix_memalign((void **)&buffers[t], 4096, bytes + 4096) == 0, "out of memory");
        memset(buffers[t], 1, bytes + 4096);
    }

    measure("Stream/blocking", blocking, threads, 1, seconds);
    if (!all) {
        skew = 64;
        measure("Stream/skewed", blocking, threads, 1, seconds);
    } else {
        measure("Stream/batched", batched, threads, BATCH, seconds);
        measure("Stream/yielding", yielding, threads, BATCH, seconds);
    }
    if (all && threads > 1)
        measure("Stream/in-turn", in_turn, threads, 1, seconds);

    for (int t = 0; t < threads; t++) {
        MPI_Comm_free(&comms[t]);
        free(buffers[t]);
    }
    return stop();
}
