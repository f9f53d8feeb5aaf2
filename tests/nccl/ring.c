/* Drives the plugin as NCCL does, through dlopen: three processes in a ring, which swap handles through
 * pipes.
 *
 *   ring PLUGIN */
#include "../../cgo/nccl/abi.h"
#include "../packet/check.h"
#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define OK(call) EQUAL(call, NCCL_SUCCESS)

/* As NCCL's own headers give them on 64-bit Linux. */
_Static_assert(sizeof(Properties6) == 48 && sizeof(Plugin6) == 136 && sizeof(Properties12) == 128 &&
                   sizeof(Plugin12) == 176 && offsetof(Properties12, maxP2pBytes) == 104 &&
                   offsetof(Plugin12, finalize) == 160,
               "the layout has changed");

enum { RANKS = 3, DEPTH = 8, LONGEST = 64 << 20 };

long check_seed;
static int rank, to_previous, from_next;
static Plugin6 *old;
static Plugin12 *net;
static void *context, *out, *in, *listener;
static char warning[1000], next_handle[NCCL_HANDLE_BYTES];

static void logger(int level, unsigned long subjects, const char *file, int line, const char *format, ...)
{
    (void)subjects, (void)file, (void)line;
    va_list arguments;
    va_start(arguments, format);
    if (level == NCCL_WARN)
        vsnprintf(warning, sizeof warning, format, arguments);
    va_end(arguments);
}

#define FAILS(call, result, phrase)                                                                          \
    do {                                                                                                     \
        EQUAL(call, result);                                                                                 \
        CHECK(strstr(warning, phrase));                                                                      \
    } while (0)

static void pass_back(void *mine, void *theirs, size_t n)
{
    CHECK(write(to_previous, mine, n) == (ssize_t)n && read(from_next, theirs, n) == (ssize_t)n);
}

static void barrier(void)
{
    for (char i = 0, byte; i < RANKS - 1; i++)
        pass_back(&i, &byte, 1);
}

static int connect_to(int device, void *handle, void **comm)
{
    int result;
    while (!(result = net->connect(context, device, handle, comm, NULL)) && !*comm)
        sched_yield();
    return result;
}

/* Every rank has connected before any accepts. */
static void join(int device)
{
    char handle[NCCL_HANDLE_BYTES] = "";
    OK(net->listen(context, device, handle, &listener));
    pass_back(handle, next_handle, sizeof handle);
    OK(connect_to(device, next_handle, &out));
    for (in = NULL; !in; sched_yield())
        OK(old->accept(listener, &in));
}

static void part(int order)
{
    for (int i = order; i < order + 3; i++)
        OK(i % 3 == 0 ? net->closeSend(out) : i % 3 == 1 ? net->closeRecv(in) : net->closeListen(listener));
}

static int finish(void *request, int *sizes)
{
    int done = 0, result;
    while (!(result = net->test(request, &done, sizes)) && !done)
        sched_yield();
    return result;
}

/* The sends start first, in one version of the interface or the other. */
static void exchange(char *memory, void *registration, int size, int version)
{
    const int depth = size > LONGEST / DEPTH ? 1 : DEPTH, tag = 1;
    void *sends[DEPTH], *receives[DEPTH];
    for (int i = 0; i < depth; i++) {
        char *buf = fill(memory + i * size, size, rank * DEPTH + i);
        OK(version == 6 ? old->isend(out, buf, size, tag, registration, &sends[i])
                        : net->isend(out, buf, size, tag, registration, NULL, &sends[i]));
    }
    for (int i = 0; i < depth; i++) {
        void *buf = memory + LONGEST + i * size;
        OK(version == 6
               ? old->irecv(in, 1, &buf, &size, (int[]){tag}, &registration, &receives[i])
               : net->irecv(in, 1, &buf, (size_t[]){size}, (int[]){tag}, &registration, NULL, &receives[i]));
    }
    for (int i = 0, got; i < depth; i++) {
        void *buf = memory + LONGEST + i * size, *flush = &got;
        OK(finish(receives[i], &got));
        OK(net->iflush(in, 1, &buf, &got, &registration, &flush));
        CHECK(!flush && got == size && holds(buf, size, (rank + RANKS - 1) % RANKS * DEPTH + i));
        OK(finish(sends[i], NULL));
    }
}

static void every_size_goes_round(int device)
{
    Properties6 before;
    Properties12 p;
    OK(old->getProperties(device, &before));
    OK(net->getProperties(device, &p));
    CHECK(p.name == before.name && p.speed == before.speed && p.speed > 0 && p.maxRecvs == 8 &&
          p.ptrSupport == NCCL_HOST_POINTER);

    char *memory = malloc(2 * LONGEST);
    void *whole, *piece;
    join(device);
    FAILS(net->regMr(out, memory, 8, NCCL_CUDA_POINTER, &whole), NCCL_INVALID_ARGUMENT, "no device memory");
    OK(net->regMr(out, memory, 2 * LONGEST, NCCL_HOST_POINTER, &whole));
    OK(old->regMr(in, memory + 8, 8, NCCL_HOST_POINTER, &piece));
    CHECK(piece == whole);
    OK(net->deregMr(in, piece));
    for (long size = 0, turn = 0; size <= LONGEST; size = size ? size * (size < 1 << 20 ? 4 : 64) : 1)
        exchange(memory, whole, size, turn++ % 2 ? 6 : 12);
    FAILS(old->isend(out, &p, 8, 0, whole, &piece), NCCL_INVALID_ARGUMENT, "outside its registration");
    OK(net->deregMr(out, whole));
    barrier();
    part(rank);
    free(memory);
}

static void groups_take_their_tags_and_refuse_what_is_too_long(void)
{
    char bufs[3][8] = {""}, *texts[] = {"b", "bb", "aaa", "cccccc"};
    void *group, *short_one, *sends[4];
    int sizes[3];
    join(0);
    OK(old->irecv(in, 3, (void *[]){bufs[0], bufs[1], bufs[2]}, (int[]){8, 8, 8}, (int[]){'a', 'b', 'b'},
                  NULL, &group));
    OK(old->irecv(in, 1, (void *[]){bufs[0] + 4}, (int[]){4}, (int[]){'c'}, NULL, &short_one));
    for (int i = 3; i < 7; i++)
        OK(old->isend(out, texts[i % 4], strlen(texts[i % 4]), *texts[i % 4], NULL, &sends[i % 4]));
    OK(finish(group, sizes));
    FAILS(finish(short_one, NULL), NCCL_INVALID_USAGE, "larger than its receive");
    CHECK(sizes[0] == 3 && sizes[1] == 1 && sizes[2] == 2 && memcmp(bufs[0], "aaa\0\0\0\0\0", 8) == 0 &&
          !strcmp(bufs[2], "bb"));
    for (int i = 0; i < 4; i++)
        EQUAL(finish(sends[i], NULL), i < 3 ? NCCL_SUCCESS : NCCL_INVALID_USAGE);
    barrier();
    part(0);
    barrier();
    FAILS(connect_to(0, next_handle, &out), NCCL_REMOTE_ERROR, "stale");
    next_handle[40] ^= 1;
    FAILS(connect_to(0, next_handle, &out), NCCL_INVALID_ARGUMENT, "damaged");
    FAILS(connect_to(99, next_handle, &out), NCCL_SYSTEM_ERROR, "no device 99");
}

static long entries(const char *path)
{
    long n = 0;
    DIR *dir = opendir(path);
    while (readdir(dir))
        n++;
    closedir(dir);
    return n;
}

/* A thread that has been joined takes a moment to leave the list. */
static int alone(void)
{
    for (int naps = 0; naps < 1000 && entries("/proc/self/task") > 3; naps++)
        usleep(1000);
    return entries("/proc/self/task") == 3; /* with . and .. */
}

static void cycles_leak_nothing(void)
{
    long descriptors = 0, heap = 0;
    for (int cycle = 0; cycle <= 1100; cycle++) {
        void *abandoned;
        join(0);
        OK(old->irecv(in, 1, (void *[]){&cycle}, (int[]){4}, (int[]){0}, NULL, &abandoned));
        barrier();
        part(cycle);
        if (cycle == 100) {
            descriptors = entries("/proc/self/fd");
            heap = mallinfo2().uordblks;
        }
    }
    EQUAL(entries("/proc/self/fd"), descriptors);
    CHECK((long)mallinfo2().uordblks - heap < 100000); /* a thousand connections would take ten times that */
}

static void a_dead_peer_is_an_error(void)
{
    void *request;
    join(0);
    barrier();
    if (rank == 1) {
        usleep(100000); /* libfabric 1.17's shm would spin on a lock that this held */
        raise(SIGKILL);
    }
    OK(rank == 0 ? old->isend(out, &rank, 4, 0, NULL, &request)
                 : old->irecv(in, 1, (void *[]){&rank}, (int[]){4}, (int[]){0}, NULL, &request));
    FAILS(finish(request, NULL), NCCL_REMOTE_ERROR, "lost");
    part(0);
}

int main(int argc, char **argv)
{
    int pipes[RANKS][2], devices, status;
    CHECK(argc == 2);
    for (int i = 0; i < RANKS; i++)
        EQUAL(pipe(pipes[i]), 0);
    pid_t children[RANKS] = {0};
    for (int i = 1; i < RANKS && !rank; i++)
        rank = (children[i] = fork()) ? 0 : i;
    check_seed = rank;
    CHECK(!rank || prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    to_previous = pipes[(rank + RANKS - 1) % RANKS][1];
    from_next = pipes[rank][0];

    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin && (old = dlsym(plugin, "ncclNetPlugin_v6")) && (net = dlsym(plugin, "ncclNetPlugin_v12")));
    CHECK(!dlsym(plugin, "weft_port_open"));
    for (int life = 0; life < 2; life++) {
        OK(net->init(&context, 1, NULL, logger, NULL));
        OK(net->finalize(context));
        CHECK(alone());
    }
    OK(old->init(logger));
    OK(net->devices(&devices));
    CHECK(devices > 0);
    for (int device = 0; device < devices; device++)
        every_size_goes_round(device);
    groups_take_their_tags_and_refuse_what_is_too_long();
    cycles_leak_nothing();
    a_dead_peer_is_an_error();
    EQUAL(dlclose(plugin), 0);
    CHECK(alone());
    for (int i = 1; i < RANKS && !rank; i++)
        CHECK(waitpid(children[i], &status, 0) > 0 && status == (i == 1 ? SIGKILL : 0));
    return 0;
}
