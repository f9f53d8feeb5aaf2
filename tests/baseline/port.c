/* Baseline: Weft's own packet path from C, on one thread that polls. MPI only swaps the addresses. A
 * stream is measured with one and with four messages in flight.
 *
 *   port SECONDS PROVIDER pingpong|stream BYTES */
#include "../../cgo/packet/weft_fabric.h"
#include "../../cgo/packet/weft_port.h"
#include "exchange.h"

static weft_port *port;
static weft_request requests[2][DEPTH];
static int peer;
static long pending[2];

static void finish(int receiving, long left)
{
    while (pending[receiving] > left) {
        weft_request *done;
        if (weft_port_poll(port, &done, 1) == 1) {
            require(!done->error, "a message failed");
            pending[done->cookie]--;
        }
    }
}

static void begin(int receiving, int slot)
{
    weft_request *r = &requests[receiving][slot];
    r->buf = buffer(receiving, slot);
    r->length = bytes;
    r->peer = peer;
    r->cookie = receiving;
    pending[receiving] += (receiving ? weft_port_recv(port, r) : weft_port_send(port, r, 0)) == WEFT_PENDING;
}

int main(int argc, char **argv)
{
    prepare(argc, argv);
    char why[WEFT_WHY];
    weft_driver *driver;
    weft_address addresses[2];
    require(!weft_fabric_open(&(weft_fabric_query){.provider = argv[2]}, &driver, NULL, why), why);
    MPI_Allgather(&driver->address, sizeof *addresses, MPI_BYTE, addresses, sizeof *addresses, MPI_BYTE,
                  MPI_COMM_WORLD);
    require(!weft_port_open(driver, NULL, &port) && (peer = weft_port_peer(port, &addresses[1 - rank])) >= 0,
            "cannot open a port");
    exchange(argv);
    weft_port_close(port);
    return MPI_Finalize();
}
