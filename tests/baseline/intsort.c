/* Baseline: the integer sort of the NAS Parallel Benchmarks, by the same method and with the same checks
 * as examples/intsort. It prints the time of one iteration. Its memory lasts until the process ends.
 *
 *   intsort CLASS
 *   CLASS is S, W or A. */
#include "harness.h"
#include <stdint.h>
#include <string.h>

enum { ITERATIONS = 10, PROBES = 5, BUCKET_BITS = 10, BUCKETS = 1 << BUCKET_BITS };

/* A problem has 2^count_bits keys, each less than 2^key_bits. The arrays hold its published values: in
 * iteration i, position + drift * (i - lag) keys are less than the key at index. */
static const struct problem {
    const char *name;
    int count_bits, key_bits;
    int index[PROBES], position[PROBES], drift[PROBES], lag[PROBES];
} problems[] = {
    {"S", 16, 11, {48427, 17148, 23627, 62548, 4431}, {0, 18, 346, 64917, 65463}, {1, 1, 1, -1, -1}, {0}},
    {"W",
     20,
     16,
     {357773, 934767, 875723, 898999, 404505},
     {1249, 11698, 1039987, 1043896, 1048018},
     {1, 1, -1, -1, -1},
     {2, 2, 0, 0, 0}},
    {"A",
     23,
     19,
     {2112377, 662041, 5336171, 3642833, 4250760},
     {104, 17523, 123928, 8288932, 8388264},
     {1, 1, 1, -1, -1},
     {1, 1, 1, 1, 1}},
};

static const struct problem *problem;
static int first, count, *keys, *bucketed; /* this rank's input, which starts at the index `first` */
static int low, high, lesser;              /* this rank's range of keys, and how many keys lie below it */
static int received_count, *received, *positions;
static int *send_counts, *send_starts, *receive_counts, *receive_starts;

static int *allocate(long n)
{
    int *p = calloc((size_t)n + 1, sizeof *p);
    require(p != NULL, "out of memory");
    return p;
}

/* Makes n keys from the given index on. Each is the mean of four numbers from NAS's random generator. */
static void generate(int *out, int index, int n)
{
    const uint64_t multiplier = 1220703125, mask = (UINT64_C(1) << 46) - 1;
    uint64_t x = 314159265;
    for (uint64_t power = multiplier, skip = 4 * (uint64_t)index; skip > 0; power *= power, skip /= 2)
        if (skip % 2)
            x *= power;
    for (int i = 0; i < n; i++) {
        uint64_t sum = 0;
        for (int j = 0; j < 4; j++) {
            x = x * multiplier & mask;
            sum += x;
        }
        out[i] = (int)(sum >> (48 - problem->key_bits));
    }
}

/* Counts the keys in buckets, and sends each rank a run of buckets with about its share of the keys. */
static void exchange(void)
{
    const int shift = problem->key_bits - BUCKET_BITS, n = count;
    int sizes[BUCKETS] = {0}, totals[BUCKETS], next[BUCKETS];
    for (int i = 0; i < n; i++)
        sizes[keys[i] >> shift]++;
    MPI_Allreduce(sizes, totals, BUCKETS, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int r = 0, bucket = 0, end = 0, before = 0; r < ranks; r++) {
        if (r == rank) {
            low = bucket << shift;
            lesser = before;
        }
        send_starts[r] = end;
        for (; bucket < BUCKETS && (long)before * ranks < (r + 1L) << problem->count_bits; bucket++) {
            next[bucket] = end;
            end += sizes[bucket];
            before += totals[bucket];
        }
        send_counts[r] = end - send_starts[r];
        if (r == rank)
            high = bucket << shift;
    }
    for (int i = 0; i < n; i++) {
        int key = keys[i];
        bucketed[next[key >> shift]++] = key;
    }
    MPI_Alltoall(send_counts, 1, MPI_INT, receive_counts, 1, MPI_INT, MPI_COMM_WORLD);
    received_count = 0;
    for (int r = 0; r < ranks; r++) {
        receive_starts[r] = received_count;
        received_count += receive_counts[r];
    }
    MPI_Alltoallv(bucketed, send_counts, send_starts, MPI_INT, received, receive_counts, receive_starts,
                  MPI_INT, MPI_COMM_WORLD);
}

static void set_key(int index, int key)
{
    if (index >= first && index < first + count)
        keys[index - first] = key;
}

/* Finds the positions in one iteration, and returns how many published values this rank has confirmed. */
static int iterate(int iteration)
{
    set_key(iteration, iteration);
    set_key(iteration + ITERATIONS, (1 << problem->key_bits) - iteration);
    exchange();
    memset(positions + low, 0, (size_t)(high - low) * sizeof *positions);
    for (int i = 0, n = received_count; i < n; i++)
        positions[received[i]]++;
    for (int key = low, end = high, sum = 0; key < end; key++) {
        int equal = positions[key];
        positions[key] = sum;
        sum += equal;
    }
    int confirmed = 0;
    for (int p = 0; p < PROBES; p++) {
        int key, want = problem->position[p] + problem->drift[p] * (iteration - problem->lag[p]);
        generate(&key, problem->index[p], 1);
        if (key >= low && key < high) {
            require(lesser + positions[key] == want, "a position differs from the published one");
            confirmed++;
        }
    }
    return confirmed;
}

/* Puts the keys in their positions. They must rise within and across the ranks, and add up as the input does.
 */
static void verify(void)
{
    int *sorted = allocate(received_count), last = 0, previous = 0;
    long lost = 0;
    for (int i = 0; i < received_count; i++)
        sorted[positions[received[i]]++] = received[i];
    for (int i = 0; i < count; i++)
        lost += keys[i];
    for (int i = 0; i < received_count; i++) {
        require(sorted[i] >= last, "the keys are out of order");
        last = sorted[i];
        lost -= last;
    }
    MPI_Exscan(&last, &previous, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    require(rank == 0 || received_count == 0 || previous <= sorted[0], "the ranks' keys are out of order");
    MPI_Allreduce(MPI_IN_PLACE, &lost, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    require(lost == 0, "the sorted keys are not those of the input");
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (size_t i = 0; argc == 2 && i < sizeof problems / sizeof *problems; i++)
        if (strcmp(argv[1], problems[i].name) == 0)
            problem = &problems[i];
    require(problem != NULL, "usage: intsort CLASS, where CLASS is S, W or A");

    long total = 1L << problem->count_bits;
    first = (int)(total * rank / ranks);
    count = (int)(total * (rank + 1) / ranks) - first;
    keys = allocate(count);
    bucketed = allocate(count);
    received = allocate(total); /* Only the part that is used takes up memory. */
    positions = allocate(1L << problem->key_bits);
    send_counts = allocate(ranks);
    send_starts = allocate(ranks);
    receive_counts = allocate(ranks);
    receive_starts = allocate(ranks);
    generate(keys, first, count);

    iterate(1); /* The benchmark allows one untimed iteration, which touches the memory. */
    MPI_Barrier(MPI_COMM_WORLD);
    double took = MPI_Wtime();
    int confirmed = 0;
    for (int i = 1; i <= ITERATIONS; i++)
        confirmed += iterate(i);
    took = MPI_Wtime() - took;
    MPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &confirmed, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    require(confirmed == ITERATIONS * PROBES, "not every published position was checked once");
    verify();
    if (rank == 0)
        printf("BenchmarkIntegerSort/class=%s %d %.0f ns/op\n", problem->name, ITERATIONS,
               took * 1e9 / ITERATIONS);
    return stop();
}
