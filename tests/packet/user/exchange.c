/* A C program as a user would write it, against the installed library: two processes on a real provider echo
 * messages of many lengths, and close.
 *
 *   exchange [PROVIDER] */
#include "../check.h"
#include <sys/wait.h>
#include <unistd.h>
#include <weft_fabric.h>

long check_seed;
static weft_port *port;
static char out[5 << 20], in[5 << 20];

/* Waits for the only request, given what started it, and returns its error. */
static int finish(int pending, weft_request *r)
{
    for (int n = 0; pending == WEFT_PENDING && n == 0;)
        CHECK((n = weft_port_poll(port, &r, 1)) >= 0);
    return r->error;
}

static void ask(int peer)
{
    for (size_t length = 0; length < sizeof out; length += 1 + length / 4) {
        weft_request send = {.buf = fill(out, length, length), .length = length, .tag = length, .peer = peer};
        weft_request recv = {.buf = in, .length = sizeof in, .tag = WEFT_ANY_TAG, .peer = peer};
        EQUAL(finish(weft_port_send(port, &send, 0), &send), 0);
        EQUAL(finish(weft_port_recv(port, &recv), &recv), 0);
        CHECK(recv.tag == length && recv.length == length && holds(in, length, length));
    }
}

/* This side learns of the other when it sends, and goes on until it closes. */
static void echo(void)
{
    weft_request r = {.buf = in, .length = sizeof in, .tag = WEFT_ANY_TAG, .peer = WEFT_ANY_PEER};
    while (finish(weft_port_recv(port, &r), &r) == 0) {
        EQUAL(finish(weft_port_send(port, &r, 0), &r), 0);
        r.length = sizeof in;
        r.tag = WEFT_ANY_TAG;
    }
    EQUAL(r.error, -EPIPE);
}

int main(int argc, char **argv)
{
    int pipes[2], status = 0;
    EQUAL(pipe(pipes), 0);
    pid_t child = fork();

    char why[WEFT_WHY];
    weft_driver *driver;
    weft_fabric_query query = {.provider = argc > 1 ? argv[1] : NULL};
    int portals = argc > 1 && strcmp(argv[1], "portals") == 0;
    if (portals ? weft_portals_open(&query, &driver, why) : weft_fabric_open(&query, &driver, NULL, why))
        return fprintf(stderr, "%s\n", why), 1;
    weft_address address = driver->address;
    EQUAL(weft_port_open(driver, NULL, &port), 0);
    if (child) {
        EQUAL(read(pipes[0], &address, sizeof address), sizeof address);
        ask(weft_port_peer(port, &address));
    } else {
        EQUAL(write(pipes[1], &address, sizeof address), sizeof address);
        echo();
    }
    for (weft_request *none; weft_port_shutdown(port) == WEFT_PENDING;)
        EQUAL(weft_port_poll(port, &none, 1), 0);
    EQUAL(weft_port_shutdown(port), WEFT_DONE);
    weft_port_close(port);
    CHECK(!child || waitpid(child, &status, 0) == child);
    return status != 0;
}
