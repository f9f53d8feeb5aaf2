/* A link's peers, by number and by id. A peer lasts as long as its link. */
#include "link.h"
#include <errno.h>
#include <stdlib.h>

enum { MAX_PEERS = 1 << 24 };

/* Returns the place that holds an id, or else the free one where it belongs. */
static Peer **place(Peer **table, int32_t room, uint64_t id)
{
    size_t mask = 2 * (size_t)room - 1, at = id * 0x9e3779b97f4a7c15u >> 32;
    while (table[at & mask] && table[at & mask]->address.id != id)
        at++;
    return &table[at & mask];
}

Peer *weft_link_find(Link *link, uint64_t id)
{
    return link->count ? *place(link->by_id, link->room, id) : NULL;
}

static int grow(Link *link)
{
    int32_t room = link->room ? 2 * link->room : 8;
    Peer **peers = room <= MAX_PEERS ? realloc(link->peers, room * sizeof *peers) : NULL;
    if (!peers)
        return -ENOMEM;
    link->peers = peers;
    Peer **table = calloc(2 * (size_t)room, sizeof *table);
    if (!table)
        return -ENOMEM;
    for (int32_t i = 0; i < link->count; i++)
        *place(table, room, peers[i]->address.id) = peers[i];
    free(link->by_id);
    link->by_id = table;
    link->room = room;
    return 0;
}

int weft_link_peer(Link *link, const weft_address *address, Peer **found)
{
    return (*found = weft_link_find(link, address->id)) ? 0 : weft_link_add_peer(link, address, found);
}

int weft_link_add_peer(Link *link, const weft_address *address, Peer **found)
{
    if (!address->id)
        return -EINVAL;
    int err = link->count == link->room ? grow(link) : 0;
    Peer *peer = err ? NULL : weft_pool_take(&link->pool, sizeof *peer);
    if (!peer)
        return -ENOMEM;
    *peer = (Peer){.address = *address, .index = link->count};
    if ((err = link->driver->calls->insert(link->driver, address, &peer->route))) {
        weft_pool_give(&link->pool, peer, sizeof *peer);
        return err;
    }
    Node *lists[] = {&peer->busy,    &peer->sends, &peer->offers,  &peer->recalls,
                     &peer->answers, &peer->early, &peer->fetches, &peer->chunks};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        list_init(lists[i]);
    *found = link->peers[link->count++] = *place(link->by_id, link->room, address->id) = peer;
    return 0;
}
