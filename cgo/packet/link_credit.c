/* How much a link lets each peer send before its messages have been received. */
#include "link.h"

uint32_t weft_link_window(const Link *link)
{
    uint64_t window = link->config.window, least = 2 * cost_of(link->driver->packet_size);
    if (window * link->senders > link->config.budget)
        window = link->config.budget / link->senders;
    return window < least ? least : window;
}

/* A peer that may be stuck gets any gain at the next poll. Others wait for a quarter of the window. */
int weft_link_review_credit(Link *link, Peer *peer)
{
    int32_t window = weft_link_window(link), gain = peer->released + window - peer->granted;
    if (gain <= 0 || peer->error || peer->heard & BIT(BYE))
        return 0;
    if (gain >= window / 4 || peer->granted - peer->charged < cost_of(peer->packet_size))
        owe(link, peer, NEWS);
    return gain >= window / 4;
}

int weft_link_release(Link *link, Peer *peer, size_t length)
{
    peer->released += cost_of(length);
    return weft_link_review_credit(link, peer);
}
