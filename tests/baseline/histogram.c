/* Baseline: a random histogram whose updates are batched by hand, beside the case MailboxHistogram of
 * `weft bench`. A round is one update from each rank. The ranks draw a batch of updates, sort them by owner,
 * and swap them. It prints a line for each of several batch sizes.
 *
 *   histogram SECONDS */
#include "harness.h"
#include <stdint.h>

enum { BINS = 1 << 16, MAX_BATCH = 1 << 16 };

static int64_t bins[BINS], posted;
static uint64_t state, outgoing[2][MAX_BATCH], incoming[MAX_BATCH];
static long batch;

static void apply(const uint64_t *updates, long n)
{
    for (long i = 0; i < n; i++)
        bins[updates[i]]++;
}

static void swap_batch(long n)
{
    MPI_Request receive, send;
    MPI_Irecv(incoming, MAX_BATCH, MPI_UINT64_T, 1 - rank, 0, MPI_COMM_WORLD, &receive);

    /* A rank's own updates are batched too, since a branch on the owner would often be mispredicted. */
    long counts[2] = {0, 0};
    uint64_t x = state;
    for (long i = 0; i < n; i++) {
        x = x * 6364136223846793005u + 1442695040888963407u;
        long owner = (long)(x >> 63);
        outgoing[0][counts[0]] = outgoing[1][counts[1]] = (x >> 16) % BINS;
        counts[0] += 1 - owner;
        counts[1] += owner;
    }
    state = x;

    MPI_Status status;
    int received;
    MPI_Isend(outgoing[1 - rank], (int)counts[1 - rank], MPI_UINT64_T, 1 - rank, 0, MPI_COMM_WORLD, &send);
    apply(outgoing[rank], counts[rank]);
    MPI_Wait(&receive, &status);
    MPI_Get_count(&status, MPI_UINT64_T, &received);
    apply(incoming, received);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
}

static void update(int thread, long rounds)
{
    (void)thread;
    for (long left = rounds; left > 0; left -= batch)
        swap_batch(left < batch ? left : batch);
    int64_t missing = posted += rounds;
    for (int i = 0; i < BINS; i++)
        missing -= bins[i];
    MPI_Allreduce(MPI_IN_PLACE, &missing, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    require(missing == 0, "the bins do not add up to the updates");
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(ranks == 2, "two ranks are needed");
    require(argc == 2 && atof(argv[1]) > 0, "usage: histogram SECONDS");
    state = 1 + (uint64_t)rank;
    for (batch = 256; batch <= MAX_BATCH; batch *= 4) {
        char name[64];
        snprintf(name, sizeof name, "Histogram/batch=%ld", batch);
        measure(name, update, MAIN_THREAD, 1, atof(argv[1]));
    }
    return stop();
}
