/* Baseline: thread_test's protocol: each pair of threads has a window, and each message is a put
 * inside a post/start/complete/wait epoch. Rank 0 sends.
 *
 *   epoch INTS ITERS THREADS        the job itself; the other rank may be `weft threadtest -epoch`
 *   epoch -time SECONDS INTS THREADS    the steady-state time for each message */
#include "harness.h"
#include <string.h>

static int ints, threads;
static MPI_Group other;
static MPI_Win windows[MAX_THREADS];
static int *payloads[MAX_THREADS];

static int value(int thread, int i)
{
    return 100000 * thread + 1000 * (thread + threads) + i;
}

static void exchange(int thread, long rounds)
{
    MPI_Win win = windows[thread];
    int *payload = payloads[thread];
    for (long round = 0; round < rounds; round++) {
        if (rank == 0) {
            MPI_Win_start(other, 0, win);
            MPI_Put(payload, ints, MPI_INT, 1, 0, ints, MPI_INT, win);
            MPI_Win_complete(win);
            continue;
        }
        MPI_Win_post(other, 0, win);
        MPI_Win_wait(win);
        for (int i = 0; i < ints; i++)
            require(payload[i] == value(thread, i), "wrong payload");
    }
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int timed = argc == 5 && strcmp(argv[1], "-time") == 0;
    require(timed || argc == 4, "usage: epoch INTS ITERS THREADS | epoch -time SECONDS INTS THREADS");
    ints = atoi(argv[timed ? 3 : 1]);
    threads = atoi(argv[argc - 1]);
    require(ints >= 1 && threads >= 1 && threads <= MAX_THREADS, "INTS or THREADS is out of range");

    MPI_Group both;
    MPI_Comm pair;
    int peer = 1 - rank;
    MPI_Comm_group(MPI_COMM_WORLD, &both);
    MPI_Comm_create(MPI_COMM_WORLD, both, &pair);
    MPI_Group_incl(both, 1, &peer, &other);
    MPI_Aint bytes = ints * (MPI_Aint)sizeof(int);
    for (int t = 0; t < threads; t++) {
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &payloads[t]);
        for (int i = 0; i < ints; i++)
            payloads[t][i] = rank == 0 ? value(t, i) : -1;
        MPI_Win_create(rank ? payloads[t] : NULL, rank ? bytes : 0, sizeof(int), MPI_INFO_NULL, pair,
                       &windows[t]);
    }

    if (timed)
        measure("Epoch", exchange, threads, 1, atof(argv[2]));
    else
        run_threads(exchange, threads, atol(argv[2]));
    MPI_Barrier(MPI_COMM_WORLD);
    if (!timed && rank == 0)
        fputs("\n--- SUCCESS ---\n\n", stderr);

    for (int t = 0; t < threads; t++) {
        MPI_Win_free(&windows[t]);
        MPI_Free_mem(payloads[t]);
    }
    MPI_Group_free(&other);
    MPI_Group_free(&both);
    MPI_Comm_free(&pair);
    return timed ? stop() : MPI_Finalize(); /* a Weft peer would not join the barrier of stop */
}
