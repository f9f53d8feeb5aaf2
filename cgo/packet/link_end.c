/* How a transfer ends, and how a peer fails with all that it has pending. */
#include "link.h"

void weft_link_finish(Link *link, Peer *peer, Transfer *t, int error)
{
    list_remove(&t->node);
    /* The chunks of a lost peer may still be using the region, which then lasts until the driver closes. */
    if (t->region.handle && !(t->stage == FETCHING && t->chunks))
        link->driver->calls->withdraw(link->driver, &t->region);
    t->region.handle = NULL;
    t->stage = IDLE;
    link->user->completed(link, peer, t, error);
}

void weft_link_end_sends(Link *link, Peer *peer, int error)
{
    Node *lists[] = {&peer->recalls, &peer->offers, &peer->sends};
    for (int i = 0; i < 3; i++) {
        while (!list_empty(lists[i]))
            weft_link_finish(link, peer, OWNER(lists[i]->next, Transfer, node), error);
    }
}

static void drop_fetches(Link *link, Peer *peer)
{
    EACH (node, &peer->chunks)
        OWNER(node, Chunk, node)->transfer = NULL;
    while (!list_empty(&peer->fetches))
        weft_link_finish(link, peer, OWNER(peer->fetches.next, Transfer, node), peer->error);
}

void weft_link_fail(Link *link, Peer *peer, int error)
{
    if (peer->error)
        return;
    /* Whatever was sent may be lost, unless the peer has said that it has it or does not want it. */
    if ((peer->spent || !list_empty(&peer->sends)) && !(peer->heard & (BIT(REFUSE) | BIT(FAREWELL))) &&
        !link->first_loss)
        link->first_loss = error;
    peer->error = error;
    link->senders -= (peer->heard & (BIT(HELLO) | BIT(BYE))) == BIT(HELLO);
    weft_link_end_sends(link, peer, error);
    drop_fetches(link, peer);
    EACH (node, &peer->answers)
        weft_pool_give(&link->pool, OWNER(node, Reply, node), sizeof(Reply));
    list_init(&peer->answers);
    EACH (node, &peer->early)
        weft_pool_give(&link->pool, OWNER(node, Early, node),
                       sizeof(Early) + OWNER(node, Early, node)->length);
    list_init(&peer->early);
    if (peer->open)
        list_insert(&link->spare_packets, &peer->open->node);
    peer->open = NULL;
    link->user->ended(link, peer, error);
}
