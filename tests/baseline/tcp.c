/* The limit of TCP: one socket between the two ranks, on which they spin. MPI only introduces them.
 *
 *   tcp SECONDS pingpong|stream BYTES */
#include "harness.h"
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

static int fd;
static size_t bytes;
static char *memory;

static void move(int receiving, size_t n)
{
    for (size_t done = 0; done < n;) {
        ssize_t moved = receiving ? recv(fd, memory + done, n - done, MSG_DONTWAIT)
                                  : send(fd, memory + done, n - done, MSG_DONTWAIT);
        require(moved > 0 || (moved < 0 && errno == EAGAIN), "the connection has failed");
        done += moved > 0 ? moved : 0;
    }
}

static void bounce(int thread, long rounds)
{
    (void)thread;
    for (long turn = 0; turn < 2 * rounds; turn++)
        move((turn + rank) % 2, bytes);
}

static void stream(int thread, long rounds)
{
    (void)thread;
    for (long round = 0; round < rounds; round++)
        move(rank, bytes);
    move(!rank, 1);
}

/* Rank 0 listens on loopback, unless the other is on another host. */
static void introduce(void)
{
    char hosts[2][256] = {0};
    gethostname(hosts[rank], sizeof hosts[0] - 1);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, hosts, sizeof hosts[0], MPI_CHAR, MPI_COMM_WORLD);
    struct addrinfo *found, wanted = {.ai_family = AF_INET};
    require(!getaddrinfo(strcmp(hosts[0], hosts[1]) ? hosts[0] : "127.0.0.1", "0", &wanted, &found),
            "cannot look up rank 0's host");
    struct sockaddr *address = found->ai_addr;
    int own = fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    require(rank || !(bind(own, address, found->ai_addrlen) || listen(own, 1) ||
                      getsockname(own, address, &found->ai_addrlen)),
            "cannot listen");
    MPI_Bcast(address, found->ai_addrlen, MPI_BYTE, 0, MPI_COMM_WORLD);
    require(rank ? !connect(own, address, found->ai_addrlen) : (fd = accept(own, NULL, NULL)) >= 0,
            "cannot connect");
    require(!setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "cannot set TCP_NODELAY");
    freeaddrinfo(found);
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    require(argc == 4 && (bytes = atol(argv[3])) > 0, "usage: tcp SECONDS pingpong|stream BYTES");
    require(!posix_memalign((void **)&memory, 4096, bytes), "out of memory");
    memset(memory, 1, bytes);
    introduce();
    int bounces = strcmp(argv[2], "pingpong") == 0;
    measure(argv[2], bounces ? bounce : stream, 1, 1 + bounces, atof(argv[1]));
    free(memory);
    return stop();
}
