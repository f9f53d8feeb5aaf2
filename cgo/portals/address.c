/* How a process id reaches another process. On IPv4, the id is the address and the port. Other addresses are
 * looked up in a directory. Either way, the link knows a peer by its process id. */
#include "../packet/settings.h"
#include "internal.h"
#include <netinet/in.h>
#include <string.h>

static int by_ip;

static uint64_t id_of(ptl_process_t p)
{
    return (uint64_t)p.phys.nid << 32 | p.phys.pid;
}

int weft_network_name_self(weft_address *address, ptl_pid_t pid)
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

int weft_network_has_other_format(ptl_process_t p)
{
    const Peer *peer = weft_link_find(&weft_portals.link, id_of(p));
    return peer && peer->error == -EPROTONOSUPPORT && !weft_network_reach(p);
}
