/* Fuzzes the wire parser. Node 1's packets to node 0 are damaged on their way, in the midst of every kind of
 * traffic. Node 0 must not crash or hang, and its traffic with node 2 must be untouched. SEEDS in the
 * environment sets how many runs it makes. */
#include "sim.h"

enum { PACKET = 512, LONG = 3000, N = 12 };
static const weft_port_config config = {.timeout_ms = 320, .window = 4096};
static char out[4 * N][LONG], in[4 * N][LONG];

enum damage { SHORTEN, OVERSIZE, UNKNOWN_KIND, NOISE, FLIP, EXTREME, RESIZE, REPLAY, DAMAGES };
static enum damage damage;
static int countdown, damaged;

static void tamper(int from, int to, char *packet, size_t *length, size_t room)
{
    static char last[PACKET + 64];
    static size_t last_length;
    static const uint32_t extremes[] = {0, 1,  2,  3,  4,   5,          6,          7,          8,
                                        9, 10, 16, 32, 112, 0x7fffffff, 0x80000000, 0xfffffff8, 0xffffffff};
    if (from != 1 || to != 0)
        return;
    if (countdown-- > 0) {
        memcpy(last, packet, last_length = *length);
        return;
    }
    if (*length < (damage == UNKNOWN_KIND ? 32 : 0))
        return;
    damaged++;
    countdown = sim_random(4);
    size_t at = sim_random(2) ? 8 + sim_random(*length - 8) : 8 + sim_random(*length < 64 ? *length - 8 : 56);
    switch (damage) {
    case SHORTEN:
        *length = (8 + sim_random(*length - 8)) | 1;
        break;
    case OVERSIZE:
        *length = room - sim_random(32);
        break;
    case UNKNOWN_KIND:
        packet[16] = 77;
        break;
    case NOISE:
        for (at = sim_random(2) ? at : 0; at < *length; at++)
            packet[at] = (char)sim_random(256);
        break;
    case FLIP:
        packet[at] ^= 1 << sim_random(8);
        break;
    case EXTREME:
        memcpy(packet + (at & ~(size_t)3), &extremes[sim_random(sizeof extremes / sizeof *extremes)], 4);
        break;
    case RESIZE:
        *length = sim_random(PACKET / 8) * 8;
        break;
    default: /* an earlier packet's frames, under this one's header or its own */
        at = last_length >= 16 && sim_random(2) ? 16 : 0;
        memcpy(packet + at, last + at, last_length - at);
        *length = last_length;
    }
}

static void run(void)
{
    weft_request good[2 * N], bad[2 * N], hopeless;
    sim_recv(0, &hopeless, 1, UINT64_MAX - 2, NULL, 0);
    for (int i = 0; i < 2 * N; i++) {
        int peer = 1 + i % 2, inward = i / 2 % 3 != 0;
        weft_request *r = (peer == 1 ? bad : good) + i / 2 * 2;
        size_t length = sim_random(sim_random(2) ? LONG : 100);
        sim_send(inward ? peer : 0, &r[0], inward ? 0 : peer, i, fill(out[i], length, i), length);
        for (int n = sim_random(9); n > 0; n--)
            sim_step();
        if (peer == 1 && sim_random(3) == 0)
            weft_port_cancel(sim.ports[inward], &r[0]);
        sim_recv(inward ? 0 : peer, &r[1], inward ? peer : 0, i, in[i], LONG);
    }
    sim_wait(good, 2 * N);
    for (int i = 0; i < N; i++)
        CHECK(!good[2 * i].error && !good[2 * i + 1].error &&
              holds(in[2 * i + 1], good[2 * i].length, 2 * i + 1));

    /* Damage that can be seen fails the peer. The rest may only change what it seems to have said. */
    for (int n = 0; n < 200; n++)
        sim_step();
    if (damaged && damage <= UNKNOWN_KIND)
        CHECK(hopeless.cookie && hopeless.lost && hopeless.error == -EPROTO);
    for (int n = 0; n < 100 && weft_port_shutdown(sim.ports[1]) == WEFT_PENDING; n++)
        sim_step();
    weft_port_close(sim.ports[1]);
    sim_close(1);
    CHECK(hopeless.cookie);
    EQUAL(sim_close(4), 0);
}

int main(void)
{
    const int seeds = getenv("SEEDS") ? atoi(getenv("SEEDS")) : 4000;
    int hits = 0;
    for (int seed = 0; seed < seeds; seed++) {
        sim_start(seed, PACKET, 1024, &config);
        sim.tamper = tamper;
        damage = sim_random(DAMAGES);
        countdown = sim_random(12);
        damaged = 0;
        run();
        hits += damaged > 0;
        sim_stop();
    }
    CHECK(hits > seeds / 2);
    return 0;
}
