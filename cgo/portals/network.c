/* Opens and closes the process's endpoint and its link. */
#define _GNU_SOURCE
#include "../packet/settings.h"
#include "internal.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int weft_network_open(ptl_pid_t pid)
{
    struct weft_portals *w = &weft_portals;
    weft_fabric_query query;
    weft_port_config config;
    if (weft_settings(&query, &config, w->why))
        return PTL_FAIL;
    query.port = pid == PTL_PID_ANY || weft_is_set("WEFT_PORTALS_DIR") ? 0 : FIRST_PORT + pid;
    weft_driver *driver;
    int err = weft_fabric_open(&query, &driver, NULL, w->why);
    /* Without a directory, only an IPv4 address reaches other hosts. psm3 has none, and serves any Ethernet
     * too. */
    if (!err && strcmp(driver->address.provider, "psm3") == 0 && !query.provider &&
        !weft_is_set("WEFT_PORTALS_DIR")) {
        driver->calls->close(driver);
        query.provider = "tcp";
        if ((err = weft_fabric_open(&query, &driver, NULL, w->why)) == -ENOTSUP) {
            query.provider = NULL;
            err = weft_fabric_open(&query, &driver, NULL, w->why);
        }
    }
    if (err)
        return err == -EADDRINUSE ? PTL_PID_IN_USE : PTL_FAIL;
    if ((err = weft_network_name_self(&driver->address, pid))) {
        driver->calls->close(driver);
        return err;
    }
    w->uid = geteuid();
    err = weft_link_open(&w->link, driver, &config, &weft_message_user);
    w->link.reuses_ids = 1;
    if (err || !weft_progress_start()) {
        snprintf(w->why, WEFT_WHY, "%s", err ? weft_strerror(err) : "cannot start a thread");
        weft_link_close(&w->link);
        weft_directory_leave();
        return PTL_NO_SPACE;
    }
    w->open = 1;
    return PTL_OK;
}

static int parting(void *link)
{
    return weft_link_shutdown(link) == WEFT_PENDING ? -1 : 0;
}

static int unsent(void *unused)
{
    (void)unused;
    return weft_portals.backlog ? -1 : 0;
}

int weft_network_close(void)
{
    /* A peer that lives answers at once. One that has exited without closing is not waited for until its
     * timeout. */
    enum { PATIENCE_MS = 3000 };
    struct weft_portals *w = &weft_portals;
    weft_progress_stop();
    weft_await(unsent, NULL, -1, PATIENCE_MS);
    weft_await(parting, &w->link, -1, PATIENCE_MS);
    for (int32_t i = 0; i < w->link.count; i++)
        weft_link_fail(&w->link, w->link.peers[i], -ESHUTDOWN);
    while (weft_message_flush())
        continue;
    w->open = 0;
    const int err = weft_link_close(&w->link);
    if (err) {
        w->keeps_pool = 1;
        snprintf(w->why, WEFT_WHY, "the provider refuses to close: %s", weft_strerror(err));
    }
    weft_directory_leave();
    free(w->remotes);
    w->remotes = NULL;
    w->remote_room = 0;
    return err ? PTL_FAIL : PTL_OK;
}
