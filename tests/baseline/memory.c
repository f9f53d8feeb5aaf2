/* The limits of shared memory, which MPI only maps. Each prints the time for a message.
 *
 *   memory SECONDS ring        checked ints through a ring whose two ends neither lock nor sleep
 *   memory SECONDS line        a number back and forth in one cache line; the time is one way
 *   memory SECONDS lines       the same with a line for each way, as any two channels have
 *   memory SECONDS wake        the median of three wake-ups from a futex, each after that long
 *   memory SECONDS copy BYTES  memcpy within one process */
#include "harness.h"
#include <linux/futex.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SLOTS = 8192 };

static struct {
    struct {
        _Alignas(128) atomic_long value;
    } words[2];
    _Alignas(128) int slots[SLOTS];
} * shared;

static long passed; /* messages, in all passes */
static int variant;

static long load(int word)
{
    return atomic_load_explicit(&shared->words[word].value, memory_order_acquire);
}

static void store(int word, long value)
{
    atomic_store_explicit(&shared->words[word].value, value, memory_order_release);
}

/* Each end publishes its count, and reads the other's only when it must. The second variant then holds off
 * for a microsecond, which leaves the other its cache lines. */
static void ring(int thread, long rounds)
{
    (void)thread;
    long at = passed, limit = at, sender = rank == 0;
    for (long end = passed += rounds; at < end; store(!sender, ++at)) {
        while (at == limit) {
            for (double until = variant ? MPI_Wtime() + 1e-6 : 0; variant && MPI_Wtime() < until;)
                continue;
            limit = load(sender) + (sender ? SLOTS : 0);
        }
        if (sender)
            shared->slots[(size_t)at % SLOTS] = (int)at;
        else
            require(shared->slots[(size_t)at % SLOTS] == (int)at, "wrong payload");
    }
}

static void line(int thread, long rounds)
{
    (void)thread;
    long at = passed;
    for (long end = passed += 2 * rounds; at < end; at++) {
        int word = variant & at;
        if (at % 2 == rank)
            store(word, at + 1);
        while (at % 2 != rank && load(word) != at + 1)
            continue;
    }
}

static long now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000 + t.tv_nsec;
}

static int ascending(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static void wake(double seconds)
{
    long took[3];
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 3 && rank == 1; i++) {
        usleep(seconds * 1e6);
        store(1, now());
        store(0, i + 1);
        syscall(SYS_futex, &shared->words[0], FUTEX_WAKE, 1);
    }
    for (int i = 0; i < 3 && rank == 0; i++) {
        while (load(0) == i)
            syscall(SYS_futex, &shared->words[0], FUTEX_WAIT, i, NULL);
        took[i] = now() - load(1);
    }
    if (rank == 1) {
        usleep(seconds * 1e5); /* so that the last too finds this core free */
        return;
    }
    qsort(took, 3, sizeof *took, ascending);
    printf("BenchmarkWake 1 %ld ns/op\n", took[1]);
}

static size_t bytes;
static char *memory;

static void copy(int thread, long rounds)
{
    (void)thread;
    for (long round = 0; round < rounds && rank == 0; round++) {
        memcpy(memory + bytes + 256 * variant, memory, bytes);
        __asm__ volatile("" ::: "memory");
    }
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    const char *kind = argc > 2 ? argv[2] : "";
    body_fn *body = !strcmp(kind, "ring")   ? ring
                    : strstr(kind, "line")  ? line
                    : !strcmp(kind, "copy") ? copy
                                            : NULL;
    require((body || !strcmp(kind, "wake")) && argc == 3 + (body == copy),
            "usage: memory SECONDS ring|line|lines|wake|copy BYTES");
    bytes = body == copy ? atol(argv[3]) : 0;
    require(!posix_memalign((void **)&memory, 4096, 2 * bytes + 256), "out of memory");
    memset(memory, 1, 2 * bytes + 256);

    MPI_Win window;
    MPI_Aint size;
    int unit;
    char *base;
    MPI_Win_allocate_shared(rank ? 0 : sizeof *shared + 128, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base,
                            &window);
    MPI_Win_shared_query(window, 0, &size, &unit, &base);
    shared = (void *)(base + -(size_t)base % 128);
    if (rank == 0)
        memset(shared, 0, sizeof *shared);

    if (!body)
        wake(atof(argv[1]));
    variant = !strcmp(kind, "lines");
    for (int last = variant + (body != line); body && variant <= last; variant++)
        measure(kind, body, 1, 1 + (body == line), atof(argv[1]));
    MPI_Win_free(&window);
    free(memory);
    return MPI_Finalize();
}
