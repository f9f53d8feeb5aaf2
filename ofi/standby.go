package ofi

/*
#include "../cgo/standby/standby.h"
#include "batch.h"
#include <stdlib.h>

static weft_standby standby = WEFT_STANDBY_INITIALIZER;

typedef struct {
    weft_duty duty;
    weft_port *port;
} weft_port_duty;

static int port_turn(weft_duty *duty, int absent)
{
    return absent && weft_port_stand_in(((weft_port_duty *)duty)->port);
}

static int add_port(weft_port_duty *d, weft_port *port)
{
    *d = (weft_port_duty){{.turn = port_turn, .polls = weft_port_polls(port)}, port};
    weft_gate_share(weft_port_gate(port));
    return weft_standby_add(&standby, &d->duty);
}

static void remove_port(weft_port_duty *d)
{
    weft_standby_remove(&standby, &d->duty);
}
*/
import "C"

import (
	"fmt"
	"syscall"
	"unsafe"

	_ "github.com/weft-hpc/weft/cgo/standby" // the C objects
)

// standBy has a C thread poll a port whenever Go has not, so that pings are answered and transfers advance however many
// goroutines are computing. It returns the function that must be called before the port closes.
func standBy(port *C.weft_port) (stop func(), err error) {
	duty := (*C.weft_port_duty)(C.malloc(C.sizeof_weft_port_duty))
	if errno := C.add_port(duty, port); errno != 0 {
		C.free(unsafe.Pointer(duty))
		return nil, fmt.Errorf("starting the thread that answers pings: %w", syscall.Errno(errno))
	}
	return func() {
		C.remove_port(duty)
		C.free(unsafe.Pointer(duty))
	}, nil
}
