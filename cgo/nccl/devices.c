/* As devices.h says. */
#define _GNU_SOURCE
#include "devices.h"
#include "../packet/settings.h"
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_DEVICES = 32, NAP_US = 1000, PARTING_NAPS = 1000 };

static pthread_mutex_t life = PTHREAD_MUTEX_INITIALIZER; /* guards starting and stopping */
static Device devices[MAX_DEVICES];
static Logger *_Atomic logger;
static _Atomic int count, running;
static int users;
static weft_port_config config;
static pthread_t thread;
static pid_t owner;

int weft_complain(int result, const char *format, ...)
{
    char text[WEFT_WHY + 100];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    Logger *log = logger;
    if (log)
        log(NCCL_WARN, ~0ul, "weft", 0, "NET/Weft: %s", text);
    return result;
}

static void *poll_all(void *unused)
{
    for (; running; usleep(NAP_US)) {
        for (Device *d = devices; d < devices + count; d++) {
            if (atomic_exchange(&d->polled, 0) || pthread_mutex_trylock(&d->lock) != 0)
                continue;
            for (uint64_t seen = -1, turns = 0;
                 d->net && turns < 64 && seen != weft_port_activity(d->port).events; turns++) {
                seen = weft_port_activity(d->port).events;
                weft_net_poll(d->net);
            }
            pthread_mutex_unlock(&d->lock);
        }
    }
    return unused;
}

/* It waits a second at most for peers to have all that was sent. */
static void close_all(void)
{
    if (!atomic_exchange(&running, 0))
        return;
    pthread_join(thread, NULL);
    for (Device *d = devices; d < devices + count; d++) {
        pthread_mutex_lock(&d->lock);
        for (int naps = 0; d->net && naps < PARTING_NAPS && weft_port_shutdown(d->port) == WEFT_PENDING;
             naps++) {
            if (weft_net_poll(d->net) <= 0)
                usleep(NAP_US);
        }
        int err = weft_port_close_checked(d->port);
        if (err)
            weft_complain(0, "%s will not close: %s", d->about.provider.domain, weft_strerror(err));
        else
            weft_net_free(d->net);
        weft_pool_free(&d->pool);
        d->port = NULL;
        d->net = NULL;
        pthread_mutex_unlock(&d->lock);
    }
    count = 0;
}

static void unload(void)
{
    if (getpid() == owner) /* a forked child has no thread to join */
        close_all();
}

static int open_all(void)
{
    static weft_device found[MAX_DEVICES];
    char why[WEFT_WHY] = "there is no device";
    weft_fabric_query query;
    int n = weft_settings(&query, &config, why) ? 0 : weft_fabric_devices(&query, found, MAX_DEVICES, why);
    if (n <= 0)
        return weft_complain(NCCL_SYSTEM_ERROR, "%s", why);
    for (int i = 0; i < n; i++) {
        devices[i] = (Device){.about = found[i], .lock = PTHREAD_MUTEX_INITIALIZER};
        list_init(&devices[i].connecting);
        if (logger)
            logger(NCCL_INFO, NCCL_ABOUT_NET, "weft", 0, "NET/Weft: device %d is %s on %s", i,
                   found[i].provider.domain, found[i].provider.name);
    }
    /* Unlike a destructor, this runs before those of libfabric, which has been loaded by now. */
    if (!owner)
        atexit(unload);
    owner = getpid();

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    running = 1;
    if (pthread_create(&thread, NULL, poll_all, NULL) != 0)
        running = 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    count = running ? n : 0;
    return running ? NCCL_SUCCESS : weft_complain(NCCL_SYSTEM_ERROR, "cannot start a thread");
}

int weft_devices_start(Logger *log)
{
    pthread_mutex_lock(&life);
    logger = log;
    int result = users ? NCCL_SUCCESS : open_all();
    users += result == NCCL_SUCCESS;
    pthread_mutex_unlock(&life);
    return result;
}

int weft_devices_stop(void)
{
    pthread_mutex_lock(&life);
    int result = users ? NCCL_SUCCESS : weft_complain(NCCL_INVALID_USAGE, "finalize without init");
    if (users && --users == 0)
        close_all();
    pthread_mutex_unlock(&life);
    return result;
}

int weft_devices_count(void)
{
    return count;
}

Device *weft_device_at(int index)
{
    if (index >= 0 && index < count)
        return &devices[index];
    weft_complain(0, "there is no device %d, of %d", index, (int)count);
    return NULL;
}

Device *weft_device_enter(int index)
{
    Device *d = weft_device_at(index);
    if (!d)
        return NULL;
    pthread_mutex_lock(&d->lock);
    if (d->net)
        return d;
    char why[WEFT_WHY] = "out of memory";
    const weft_provider *p = &d->about.provider;
    weft_driver *driver;
    if (!weft_fabric_open(&(weft_fabric_query){.provider = p->name,
                                               .domain = p->domain,
                                               .need = p->can & WEFT_CAN_DEVICE_MEMORY},
                          &driver, NULL, why) &&
        !weft_port_open(driver, &config, &d->port) && (d->net = weft_net_open(d->port, driver)))
        return d;
    weft_port_close(d->port);
    d->port = NULL;
    pthread_mutex_unlock(&d->lock);
    weft_complain(0, "cannot open %s: %s", p->domain, why);
    return NULL;
}
