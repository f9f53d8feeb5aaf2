/* The ping-pong and the stream of port.c and portals.c, which define how a message begins and ends. */
#ifndef WEFT_BASELINE_EXCHANGE_H
#define WEFT_BASELINE_EXCHANGE_H

#include "harness.h"
#include <string.h>

enum { DEPTH = 4 };

static size_t bytes;
static char *memory;
static int depth;

static void begin(int receiving, int slot);
/* Waits until so many sends, or receives, are left. */
static void finish(int receiving, long left);

static char *buffer(int receiving, int slot)
{
    return memory + (receiving * DEPTH + slot) * bytes;
}

static void bounce(int thread, long rounds)
{
    (void)thread;
    for (long turn = 0; turn < 2 * rounds; turn++) {
        begin((turn + rank) % 2, 0);
        finish((turn + rank) % 2, 0);
    }
}

static void stream(int thread, long rounds)
{
    for (long round = 0; round < rounds; round++) {
        finish(rank, depth - 1);
        begin(rank, round % depth);
    }
    finish(rank, 0);
    bounce(thread, 1);
}

static void prepare(int argc, char **argv)
{
    start(&argc, &argv);
    require(argc == 5 && (bytes = atol(argv[4])) > 0, "usage: SECONDS PROVIDER pingpong|stream BYTES");
    require(!posix_memalign((void **)&memory, 4096, 2 * DEPTH * bytes), "out of memory");
    memset(memory, 1, 2 * DEPTH * bytes);
}

static void exchange(char **argv)
{
    MPI_Barrier(MPI_COMM_WORLD);
    bounce(0, 2); /* to connect */
    if (strcmp(argv[3], "pingpong") == 0)
        measure("PingPong", bounce, 1, 2, atof(argv[1]));
    for (depth = 1; strcmp(argv[3], "stream") == 0 && depth <= DEPTH; depth *= DEPTH)
        measure("Stream", stream, 1, 1, atof(argv[1]));
}

#endif
