/* The process's endpoint, and how a process id reaches another. On IPv4, the id is the address and the port.
 * Other addresses are looked up in a directory. Either way, the link knows a peer by its process id. */
#define _GNU_SOURCE
#include "../packet/settings.h"
#include "internal.h"
#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A pid that a program has chosen is a port from here on, below those that Linux hands out. */
enum { FIRST_PORT = 20000 };

static int by_ip;

static uint64_t id_of(ptl_process_t p)
{
    return (uint64_t)p.phys.nid << 32 | p.phys.pid;
}

static int name_self(weft_address *address, ptl_pid_t pid)
{
    struct sockaddr_in ip;
    ptl_process_t *self = &weft_portals.self;
    memcpy(&ip, address->name, sizeof ip);
    self->phys.pid = pid;
    if ((by_ip =
             address->length == sizeof ip && ip.sin_family == AF_INET && !weft_is_set("WEFT_PORTALS_DIR"))) {
        self->phys.nid = ntohl(ip.sin_addr.s_addr);
        self->phys.pid = pid == PTL_PID_ANY ? ntohs(ip.sin_port) : pid;
    }
    int err = by_ip ? PTL_OK : weft_directory_claim(address, self);
    address->id = id_of(*self);
    return err;
}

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
    if ((err = name_self(&driver->address, pid))) {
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

static int address_of(ptl_process_t p, weft_address *address)
{
    *address = weft_portals.link.driver->address;
    if (by_ip) {
        struct sockaddr_in ip = {.sin_family = AF_INET,
                                 .sin_addr = {htonl(p.phys.nid)},
                                 .sin_port =
                                     htons(p.phys.pid < PTL_PID_MAX ? FIRST_PORT + p.phys.pid : p.phys.pid)};
        memcpy(address->name, &ip, sizeof ip);
    }
    int found = by_ip ? p.phys.pid < PTL_PID_ANY && p.phys.nid && p.phys.nid != PTL_NID_ANY
                      : weft_directory_look_up(p, address);
    address->id = id_of(p);
    return found;
}

/* A process that has ended stays so for one timeout, or until another with its id speaks first. */
Remote *weft_network_reach(ptl_process_t p)
{
    Link *link = &weft_portals.link;
    Peer *peer = weft_link_find(link, id_of(p));
    Remote *remote = peer ? weft_remote_of(peer) : NULL;
    if (peer && (!remote || !has_ended(peer)))
        return remote;
    weft_address address;
    if ((remote && weft_now() - remote->ended_at < link->config.timeout_ms * (uint64_t)1000000) ||
        !address_of(p, &address) || weft_link_add_peer(link, &address, &peer))
        return NULL;
    return weft_remote_of(peer);
}
