/* What the C baselines share: start-up, threads and timing. They measure as `weft bench` does: the
 * count of rounds grows until one pass lasts long enough, and only that pass is reported. */
#ifndef WEFT_BASELINE_HARNESS_H
#define WEFT_BASELINE_HARNESS_H

#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_THREADS = 256 };

/* In place of a count of threads, this has measure() run the body itself. */
enum { MAIN_THREAD = -1 };

/* The work of one thread in one pass. */
typedef void body_fn(int thread, long rounds);

static int rank, ranks;

static inline void require(int ok, const char *what)
{
    if (!ok) {
        fprintf(stderr, "rank %d: %s\n", rank, what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static inline void start_any(int *argc, char ***argv)
{
    int level;
    MPI_Init_thread(argc, argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(level == MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE is not available");
}

static inline void start(int *argc, char ***argv)
{
    start_any(argc, argv);
    require(ranks == 2, "two ranks are needed");
}

/* Over TCP, MPICH 4.0 hangs in MPI_Finalize if one rank is there while the other still makes progress. */
static inline int stop(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    usleep(20000);
    return MPI_Finalize();
}

struct worker {
    pthread_t id;
    body_fn *body;
    int thread;
    long rounds;
};

static inline void *work(void *arg)
{
    struct worker *w = arg;
    w->body(w->thread, w->rounds);
    return NULL;
}

static inline void run_threads(body_fn *body, int threads, long rounds)
{
    struct worker workers[MAX_THREADS];
    require(threads >= 1 && threads <= MAX_THREADS, "THREADS is out of range");
    for (int i = 0; i < threads; i++) {
        workers[i] = (struct worker){.body = body, .thread = i, .rounds = rounds};
        require(pthread_create(&workers[i].id, NULL, work, &workers[i]) == 0, "cannot start a thread");
    }
    for (int i = 0; i < threads; i++)
        pthread_join(workers[i].id, NULL);
}

/* Prints the time for each message in benchstat's format. One thread's round is `messages` messages. */
static inline void measure(const char *name, body_fn *body, int threads, int messages, double seconds)
{
    for (long rounds = 1;;) {
        MPI_Barrier(MPI_COMM_WORLD);
        double took = MPI_Wtime();
        if (threads == MAIN_THREAD)
            body(0, rounds);
        else
            run_threads(body, threads, rounds);
        took = MPI_Wtime() - took;
        MPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        if (took >= seconds && rounds > 1) { /* the first pass makes the connections */
            long total = rounds * (threads == MAIN_THREAD ? 1 : threads) * messages;
            if (rank == 0)
                printf("Benchmark%s %ld %.2f ns/op\n", name, total, took * 1e9 / (double)total);
            return;
        }
        double growth = 1.2 * seconds / took;
        rounds = (long)((double)rounds * (growth > 10 ? 10 : growth)) + 1;
        rounds += rounds == 1;
    }
}

#endif
