/* The plugin's devices, each of which opens a net when it is first used. One thread polls them all, so that a
 * process answers its peers while NCCL is not calling. They last until the last finalize, or until the plugin
 * is unloaded. */
#ifndef WEFT_NCCL_DEVICES_H
#define WEFT_NCCL_DEVICES_H

#include "../packet/connections.h"
#include "../packet/list.h"
#include "../packet/pool.h"
#include "../packet/weft_fabric.h"
#include "abi.h"
#include <pthread.h>

typedef struct {
    weft_device about;
    pthread_mutex_t lock; /* guards the rest, and all that has been made on the device */
    weft_port *port;
    weft_net *net;
    Pool pool;
    Node connecting;
    _Atomic int polled; /* by NCCL, since the thread's last turn */
} Device;

/* These return NCCL's results. Each start needs a stop. */
int weft_devices_start(Logger *);
int weft_devices_stop(void);
int weft_devices_count(void);

/* Returns null, and says why, if there is no such device. */
Device *weft_device_at(int index);
/* The same, but open and locked. */
Device *weft_device_enter(int index);

/* Logs a warning, and returns result. */
int weft_complain(int result, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
