/* Feeds the library frames that are nearly right, as if from a peer. None may touch memory outside an entry,
 * or leave one in use. */
#include "../../cgo/portals/internal.h"
#include "../packet/check.h"

long check_seed;

static uint64_t draw(uint64_t below)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 32) % below;
}

static uint64_t awkward(void)
{
    const uint64_t near[] = {0, 0, 8, 16, 256, INLINE, 1ull << 32, 1ull << 63};
    return near[draw(8)] + (draw(2) ? 0 : draw(9) - 4);
}

int main(void)
{
    enum { SIZE = 256 };
    static struct {
        Wire wire;
        char data[2 * INLINE];
    } frame;
    char *memory = calloc(3, SIZE);
    ptl_iovec_t halves[] = {{memory + SIZE + 100, SIZE - 100}, {memory + SIZE, 100}};
    ptl_handle_any_t ni, index, le;
    ptl_process_t self;
    EQUAL(PtlInit(), PTL_OK);
    EQUAL(PtlNIInit(PTL_IFACE_DEFAULT, PTL_NI_NO_MATCHING | PTL_NI_PHYSICAL, PTL_PID_ANY, NULL, NULL, &ni),
          PTL_OK);
    EQUAL(PtlGetId(ni, &self) | PtlPTAlloc(ni, 0, PTL_EQ_NONE, 0, &index), PTL_OK);
    EQUAL(PtlLEAppend(
              ni, 0,
              &(ptl_le_t){halves, 2, PTL_CT_NONE, PTL_UID_ANY, PTL_IOVEC | PTL_LE_OP_PUT | PTL_LE_OP_GET}, 0,
              NULL, &le),
          PTL_OK);

    long taken = 0;
    CHECK(weft_enter());
    Peer *peer = weft_network_reach(self)->peer;
    weft_link_fail(&weft_portals.link, peer, -EPIPE); /* so that answers go nowhere */
    for (; check_seed < 300000; check_seed++) {
        frame.wire = (Wire){.verb = draw(12),
                            .interface = draw(8) / 7 * draw(256),
                            .ack = draw(5),
                            .operation = draw(21),
                            .datatype = draw(16),
                            .portal = draw(8) / 7 * draw(65536),
                            .offset = awkward(),
                            .length = awkward()};
        fill(frame.data, 64, check_seed);
        size_t length = frame.wire.length <= INLINE && draw(8) ? frame.wire.length * draw(3) : draw(40);
        taken += !weft_message_user.arrived(
            &weft_portals.link, peer,
            &(Arrival){draw(16) / 15, sizeof(Wire) + length - draw(32) / 31, (char *)&frame, NULL});
        if (draw(4) == 0)
            weft_message_user.ended(&weft_portals.link, peer, -EPROTO);
        while (weft_message_flush())
            continue;
    }
    weft_message_user.ended(&weft_portals.link, peer, -EPROTO);
    weft_leave(0);

    /* An operation on a target that has another wire format is refused. */
    ptl_handle_md_t md;
    EQUAL(PtlMDBind(ni, &(ptl_md_t){memory, SIZE, 0, PTL_EQ_NONE, PTL_CT_NONE}, &md), PTL_OK);
    CHECK(weft_enter());
    weft_message_user.ended(&weft_portals.link, peer, peer->error = -EPROTONOSUPPORT);
    weft_leave(0);
    EQUAL(PtlPut(md, 0, 8, PTL_NO_ACK_REQ, self, 0, 0, 0, NULL, 0), PTL_FAIL);
    CHECK(strstr(weft_portals.why, "another wire format"));

    static const char zeros[SIZE];
    CHECK(taken > 10000 && memcmp(memory + SIZE, zeros, SIZE) != 0);
    CHECK(memcmp(memory, zeros, SIZE) == 0 && memcmp(memory + 2 * SIZE, zeros, SIZE) == 0);
    EQUAL(PtlLEUnlink(le), PTL_OK);
    PtlFini();
    free(memory);
    return 0;
}
