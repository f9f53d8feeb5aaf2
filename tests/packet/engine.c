/* Runs the engine on the simulated network. SEEDS in the environment sets how many it tries. */
#include "sim.h"
#include "wire.h"

enum { PACKET = 512, EAGER = PACKET - 32, CHUNK = 4096, LONG = 5 * CHUNK + 9, SEEDS = 16 };
static const weft_port_config config = {.timeout_ms = 1600, .window = 4096};
static char out[3 << 20], in[3 << 20];

static void steps(int n)
{
    while (n-- > 0)
        sim_step();
}

static void carry(int from, int to, size_t length, size_t room)
{
    weft_request r[2];
    size_t fits = length < room ? length : room;
    int early = sim_random(2);
    memset(in, 0, room + 1);
    if (early)
        sim_recv(to, &r[1], from, length, in, room);
    sim_send(from, &r[0], to, length, fill(out, length, length), length);
    if (!early) {
        steps(sim_random(30));
        sim_recv(to, &r[1], WEFT_ANY_PEER, WEFT_ANY_TAG, in, room);
    }
    sim_wait(r, 2);
    EQUAL(r[0].error, 0);
    EQUAL(r[1].error, length > room ? -EMSGSIZE : 0);
    CHECK(r[1].peer == from && r[1].tag == length && r[1].length == length);
    CHECK(holds(in, fits, length) && in[fits] == 0 && in[room] == 0);
    EQUAL(sim.exposed[from], 0);
}

/* Lengths that rise by one also bring packets to every distance from an inbox's end. */
static void every_size_arrives_whole(void)
{
    for (size_t length = 0; length < 2 * PACKET + 9; length++)
        carry(0, length % 7 ? 1 : 0, length, length + length % 2);
    for (size_t length = CHUNK; length <= 5 * CHUNK; length += CHUNK) {
        for (int near = -1; near <= 1; near++)
            carry(1, 2, length + near, LONG);
    }
}

static void real_limits_are_no_different(void)
{
    sim_stop();
    sim_start(check_seed, 16384, SIZE_MAX, NULL);
    const size_t limits[] = {16384 - 32, 1 << 20, 2 << 20};
    for (int i = 0; i < 9; i++)
        carry(0, 1, limits[i / 3] + i % 3 - 1, limits[i / 3] + 1);
}

static void truncation_spares_the_next_message(void)
{
    const size_t cases[][2] = {
        {1, 0}, {EAGER, EAGER - 1}, {EAGER + 1, 0}, {EAGER + 1, EAGER}, {LONG, CHUNK + 1}, {9, 9}};
    for (int i = 0; i < 6; i++)
        carry(0, 1, cases[i][0], cases[i][1]);
}

/* Two senders, with wildcards and cancellations at random. Each message holds its number. */
static void messages_match_in_order_and_once(void)
{
    enum { N = 300, ROOM = 2 * PACKET };
    static weft_request sends[N], recvs[4 * N];
    int sent = 0, posted = 0, senders[N], got[N] = {0}, last[NODES][3] = {{0}};
    for (int open = 1; open;) {
        int peer = 1 + sim_random(2), dice = sim_random(10);
        if (dice < 3 && sent < N) {
            char *buf = fill(out + sent * ROOM, ROOM, sent);
            memcpy(buf, &sent, sizeof sent);
            sim_send(peer, &sends[sent], 0, sim_random(3), buf, 4 + sim_random(ROOM - 4));
            senders[sent++] = peer;
        } else if (dice < 6 && posted < 4 * N) {
            int wild = posted >= 2 * N ? 3 : sim_random(4);
            sim_recv(0, &recvs[posted], wild & 1 ? WEFT_ANY_PEER : peer,
                     wild & 2 ? WEFT_ANY_TAG : sim_random(3), in + posted * ROOM, ROOM);
            posted++;
        } else if (dice == 6 && sent > 0 && posted > 0) {
            int recent = sent - 1 - sim_random(sent < 9 ? sent : 9);
            weft_port_cancel(sim.ports[senders[recent]], &sends[recent]);
            weft_port_cancel(sim.ports[0], &recvs[sim_random(posted)]);
        }
        if (sim_random(3) == 0)
            sim_step();
        open = sent < N || posted < 4 * N;
    }
    sim_wait(sends, N);
    steps(300);
    for (int i = 0; i < posted; i++) {
        int id;
        if (!recvs[i].cookie || recvs[i].error == -ECANCELED)
            continue;
        EQUAL(recvs[i].error, 0);
        memcpy(&id, recvs[i].buf, sizeof id);
        CHECK(recvs[i].length == sends[id].length &&
              memcmp(recvs[i].buf, sends[id].buf, recvs[i].length) == 0);
        CHECK(recvs[i].tag == sends[id].tag && id >= last[recvs[i].peer][recvs[i].tag]);
        last[recvs[i].peer][recvs[i].tag] = id;
        got[id]++;
    }
    for (int id = 0; id < N; id++)
        EQUAL(sends[id].error, got[id] == 1 ? 0 : got[id] == 0 ? -ECANCELED : 1);
}

static void a_cancelled_send_delivers_nothing(void)
{
    weft_request r, probe = {.peer = 0, .tag = WEFT_ANY_TAG};
    sim_send(0, &r, 1, 7, out, LONG);
    while (weft_port_probe(sim.ports[1], &probe) == WEFT_PENDING)
        sim_step();
    CHECK(probe.tag == 7 && probe.length == LONG);
    EQUAL(sim.exposed[0], LONG);
    weft_port_cancel(sim.ports[0], &r);
    sim_wait(&r, 1);
    EQUAL(r.error, -ECANCELED);
    EQUAL(weft_port_probe(sim.ports[1], &probe), WEFT_PENDING);
    carry(0, 1, LONG - 1, LONG);
}

static void a_flood_meets_back_pressure(void)
{
    enum { N = 3000 };
    static weft_request sends[N];
    carry(0, 1, 8, 8);
    long before = engine_bytes, done = 0;
    for (int i = 0; i < N; i++)
        sim_send(0, &sends[i], 1, i, fill(out + 100 * i, 100, i), 100);
    steps(3 * config.timeout_ms); /* a peer that answers is never taken for dead */
    for (int i = 0; i < N; i++)
        done += sends[i].cookie;
    CHECK(done > 0 && done * 100 <= config.window);
    CHECK(engine_bytes - before < 300000);
    for (int i = 0; i < N; i++) {
        weft_request r;
        sim_recv(1, &r, 0, WEFT_ANY_TAG, in, 100);
        sim_wait(&r, 1);
        CHECK(!r.error && r.tag == (uint64_t)i && holds(in, 100, i));
    }
    CHECK(sim.packets[0] < N * 2 / 3); /* a backlog shares packets */
}

static int sends_that_fit(int from)
{
    static weft_request sends[NODES][100];
    int done = 0;
    for (int i = 0; i < 100; i++)
        sim_send(from, &sends[from][i], 0, 0, out, 72);
    steps(300);
    for (int i = 0; i < 100; i++)
        done += sends[from][i].cookie;
    return done;
}

static void peers_share_a_budget_until_they_close(void)
{
    for (int closed = 0; closed < 2; closed++) {
        sim_stop();
        sim_start(check_seed, PACKET, CHUNK, &(weft_port_config){.window = 8000, .budget = 8000});
        carry(1, 0, 8, 8);
        if (closed)
            EQUAL(sim_close(2), 0);
        EQUAL(sends_that_fit(2), closed ? 40 : 20);
    }
}

static void unexpected_messages_leave_the_rest_of_the_window_usable(void)
{
    weft_request strays[18], r[2];
    for (int i = 0; i < 18; i++) /* nearly all of it */
        sim_send(0, &strays[i], 1, 1, out, 72);
    for (int i = 0; i < 100; i++) {
        sim_send(0, &r[0], 1, 2, out, 8);
        sim_recv(1, &r[1], 0, 2, in, 8);
        sim_wait(r, 2);
        EQUAL(r[1].error, 0);
    }
}

static void a_steady_stream_calls_no_malloc(void)
{
    long before = 0;
    for (int i = 0; i < 2000; i++) {
        before = i == 500 ? engine_mallocs : before;
        carry(0, 1, i % 3 ? i % 300 : LONG, LONG);
    }
    CHECK(engine_mallocs - before <= 4); /* as rare delays deepen a queue */
}

static void a_long_message_holds_up_no_other(void)
{
    weft_request r[2];
    sim.unreadable[1] = 1;
    sim_send(1, &r[0], 0, 1, fill(out + 2 * LONG, LONG, 1), LONG);
    sim_recv(0, &r[1], 1, 1, in + 2 * LONG, LONG);
    steps(150);
    carry(2, 0, LONG, LONG);
    CHECK(!r[0].cookie && !r[1].cookie);
    sim.unreadable[1] = 0;
    sim_wait(r, 2);
    CHECK(!r[1].error && holds(in + 2 * LONG, LONG, 1));
}

static void an_access_that_never_ends_fails_its_peer(void)
{
    weft_region region;
    weft_driver *target = sim.drivers[1];
    EQUAL(target->calls->expose(target, fill(out, LONG, 5), LONG, WEFT_REMOTE_READ, &region), 0);
    for (int stuck = 0; stuck < 2; stuck++) {
        weft_request r = {.buf = memset(in, 0, LONG), .length = LONG, .peer = 1};
        sim.unreadable[1] = stuck; /* though it answers pings */
        r.cookie =
            weft_port_access(
                sim.ports[0], &r,
                &(weft_access){.verb = WEFT_OP_READ, .key = region.key, .offset = region.base}) == WEFT_DONE;
        sim_wait(&r, 1);
        EQUAL(r.error, stuck ? -ETIMEDOUT : 0);
        EQUAL(holds(in, LONG, 5), !stuck);
    }
}

static void a_dead_peer_fails_in_time_and_alone(void)
{
    weft_request r[3], any;
    if (check_seed & 8)
        carry(0, 1, 8, 8);
    sim.fates[1] = SILENT + check_seed % 3;
    uint64_t start = sim.now;
    sim_send(0, &r[0], 1, 0, out, LONG);
    sim_recv(0, &r[1], 1, 0, in, 8);
    sim_recv(2, &r[2], 1, 0, in, 8);
    sim_recv(0, &any, WEFT_ANY_PEER, 99, in, 8);
    carry(2, 0, LONG, LONG);
    sim_wait(r, 3);
    CHECK(sim.now - start <= config.timeout_ms * 9 / 8 && !any.cookie);
    for (int i = 0; i < 3; i++)
        CHECK(r[i].lost && r[i].error == (sim.fates[1] == RESETS ? -ECONNRESET : -ETIMEDOUT));
    sim_send(0, &r[0], 1, 0, out, 1);
    CHECK(r[0].cookie && r[0].lost);
    carry(0, 2, LONG, LONG);
    EQUAL(sim_close(1), r[0].error);
}

/* Makes node 1 a build of another version than the others. */
static void change_version(int from, int to, char *packet, size_t *length, size_t room)
{
    (void)length, (void)room;
    Frame frame;
    memcpy(&frame, packet + sizeof(Header), sizeof frame);
    if ((from == 1 || to == 1) && frame.kind == HELLO)
        packet[sizeof(Header) + sizeof frame] ^= 0x40;
}

static void both_sides_learn_of_another_wire_format(void)
{
    weft_request r[2];
    sim.tamper = change_version;
    sim_send(0, &r[0], 1, 0, out, 8);
    sim_wait(r, 1);
    sim_recv(1, &r[1], 0, 0, in, 8);
    sim_wait(r, 2);
    for (int i = 0; i < 2; i++)
        CHECK(r[i].lost && r[i].error == -EPROTONOSUPPORT);
    sim.tamper = NULL;
    carry(0, 2, LONG, LONG);
}

static void failed_completions_end_every_request(void)
{
    enum { N = 60 };
    weft_request r[2 * N];
    int failures = 0;
    sim.fail_one_in = 10 + check_seed % 10;
    for (int i = 0; i < N; i++) {
        size_t length = sim_random(2) ? sim_random(EAGER) : sim_random(LONG);
        sim_send(i % 3, &r[i], (i + 1) % 3, i, fill(out + i * LONG, length, i), length);
        sim_recv((i + 1) % 3, &r[N + i], i % 3, i, in + i * LONG, LONG);
        steps(sim_random(9));
    }
    sim_wait(r, 2 * N);
    for (int i = 0; i < N; i++) {
        failures += r[N + i].lost;
        CHECK(r[N + i].lost || (!r[N + i].error && holds(in + i * LONG, r[i].length, i)));
    }
    CHECK(failures > 0);
}

static void closing_loses_nothing(void)
{
    enum { N = 20 };
    weft_request sends[N + 1], taken, unmatched, late;
    for (int i = 0; i < N; i++)
        sim_send(0, &sends[i], 1, i, fill(out + 50 * i, 50, i), 50);
    sim_send(0, &sends[N], 1, N, fill(out + LONG, LONG, N), LONG);
    sim_recv(1, &taken, 0, N, in + LONG, LONG);
    sim_recv(1, &unmatched, 0, N + 1, in, 1);
    sim_recv(0, &late, WEFT_ANY_PEER, 0, in, 1);
    uint64_t start = sim.now;
    EQUAL(sim_close(1), 0);
    EQUAL(late.error, -ESHUTDOWN);
    CHECK(sends[N].cookie && !sends[N].error && !taken.error && holds(in + LONG, LONG, N));
    EQUAL(unmatched.error, -EPIPE);
    for (int i = 0; i <= N; i++) {
        sim_recv(1, &late, 0, WEFT_ANY_TAG, in, 50);
        CHECK(late.cookie && (i == N ? late.error == -EPIPE : !late.error && holds(in, 50, i)));
    }
    sim_send(1, &late, 0, 0, out, 1);
    EQUAL(late.error, -EPIPE);
    EQUAL(sim_close(6), 0);
    CHECK(sim.now - start < config.timeout_ms);
}

static void all_may_close_at_any_moment(void)
{
    weft_request r[2 * NODES * NODES];
    for (int i = 0; i < NODES * NODES; i++) {
        sim_send(i / NODES, &r[2 * i], i % NODES, 0, out, LONG);
        sim_recv(i % NODES, &r[2 * i + 1], i / NODES, sim_random(2), in + i * LONG, LONG);
    }
    steps(sim_random(80));
    EQUAL(sim_close(7), 0);
    for (int i = 0; i < NODES * NODES; i++) {
        CHECK(r[2 * i].cookie && r[2 * i + 1].cookie);
        EQUAL(r[2 * i].error, r[2 * i + 1].error ? -EPIPE : 0);
    }
}

static void bad_requests_are_errors(void)
{
    weft_request r;
    const weft_request bad[] = {{.peer = NODES},         {.peer = -2},
                                {.length = 1},           {.buf = out, .length = SIZE_MAX},
                                {.peer = WEFT_ANY_PEER}, {.tag = WEFT_ANY_TAG}};
    for (int i = 0; i < 6; i++) {
        r = bad[i];
        CHECK(weft_port_send(sim.ports[0], &r, 0) == WEFT_DONE && r.error == -EINVAL);
        r = bad[i];
        CHECK(i >= 4 || (weft_port_recv(sim.ports[0], &r) == WEFT_DONE && r.error == -EINVAL));
    }
    EQUAL(weft_port_peer(sim.ports[0], &(weft_address){0}), -EINVAL);
    EQUAL(weft_port_peer(sim.ports[0], &(weft_address){.id = 1, .name = {9}}), -EAFNOSUPPORT);
    CHECK(!weft_port_peer_address(sim.ports[0], NODES) &&
          weft_port_peer_address(sim.ports[0], 2)->id == sim.drivers[2]->address.id);
}

int main(void)
{
#define TEST(name)                                                                                           \
    {                                                                                                        \
#name, name                                                                                          \
    }
    const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {TEST(every_size_arrives_whole),
                 TEST(real_limits_are_no_different),
                 TEST(truncation_spares_the_next_message),
                 TEST(messages_match_in_order_and_once),
                 TEST(a_cancelled_send_delivers_nothing),
                 TEST(a_flood_meets_back_pressure),
                 TEST(peers_share_a_budget_until_they_close),
                 TEST(unexpected_messages_leave_the_rest_of_the_window_usable),
                 TEST(a_steady_stream_calls_no_malloc),
                 TEST(a_long_message_holds_up_no_other),
                 TEST(an_access_that_never_ends_fails_its_peer),
                 TEST(a_dead_peer_fails_in_time_and_alone),
                 TEST(both_sides_learn_of_another_wire_format),
                 TEST(failed_completions_end_every_request),
                 TEST(closing_loses_nothing),
                 TEST(all_may_close_at_any_moment),
                 TEST(bad_requests_are_errors)};
    const int seeds = getenv("SEEDS") ? atoi(getenv("SEEDS")) : SEEDS;
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
        fprintf(stderr, "%s\n", tests[i].name);
        for (int seed = 0; seed < seeds; seed++) {
            sim_start(seed, PACKET, CHUNK, &config);
            tests[i].run();
            sim_stop();
        }
    }
    return 0;
}
