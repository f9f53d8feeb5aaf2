/* The simulated network of sim.h. It is linked with --wrap, to count the engine's memory and not its own. */
#include "sim.h"

struct sim sim;
long check_seed, engine_mallocs, engine_bytes;

void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_aligned_alloc(size_t, size_t);

void *__wrap_malloc(size_t size)
{
    engine_mallocs++, engine_bytes += size;
    return __real_malloc(size);
}

void *__wrap_calloc(size_t n, size_t size)
{
    engine_mallocs++, engine_bytes += n * size;
    return __real_calloc(n, size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    engine_mallocs++, engine_bytes += size;
    return __real_aligned_alloc(alignment, size);
}

typedef struct Event {
    struct Event *next;
    enum { ARRIVING, LANDING, READING, REPORTING } kind;
    uint64_t due;
    int from;
    weft_op *sent; /* whose buffer is read as it arrives, unless it was copied */
    weft_completion completion;
    char data[];
} Event;

typedef struct Region {
    struct Region *next;
    char *buf;
    size_t length;
    int access;
    uint64_t key, base;
} Region;

typedef struct {
    weft_driver driver;
    Event *events;
    Region *regions;
    weft_op *inboxes[8]; /* posted, oldest first */
    int posted;
    size_t filled;
} Node;

static Node nodes[NODES];
static uint64_t state;
static int release_apart, max_delay; /* an inbox's release is a completion of its own */

uint64_t sim_random(uint64_t below)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 24) % below;
}

static Event *schedule(Node *node, int kind, weft_completion completion, size_t room)
{
    Event *e = __real_calloc(1, sizeof *e + room);
    *e = (Event){node->events, kind, sim.now + sim_random(max_delay), 0, NULL, completion};
    return node->events = e;
}

static int insert(weft_driver *d, const weft_address *a, uint64_t *route)
{
    (void)d;
    *route = a->name[0];
    return a->name[0] < NODES ? 0 : -EAFNOSUPPORT;
}

static int expose(weft_driver *d, char *buf, size_t length, int access, weft_region *region)
{
    Node *node = (Node *)d;
    Region *r = __real_malloc(sizeof *r);
    *r = (Region){
        node->regions, buf, length, access, sim_random(UINT64_MAX), d->needs_local ? (uintptr_t)buf : 0};
    *region = (weft_region){node->regions = r, r, r->key, r->base};
    sim.exposed[node - nodes] += access ? length : 0;
    return 0;
}

static void withdraw(weft_driver *d, weft_region *region)
{
    Region **at = &((Node *)d)->regions, *r = region->handle;
    while (*at != r)
        at = &(*at)->next;
    *at = r->next;
    sim.exposed[(Node *)d - nodes] -= r->access ? r->length : 0;
    free(r);
    *region = (weft_region){0};
}

static int post(weft_driver *d, weft_op *op)
{
    Node *node = (Node *)d;
    const Region *local = op->local;
    CHECK(!d->needs_local || (op->buf >= local->buf && op->buf + op->length <= local->buf + local->length));
    if (op->verb == WEFT_OP_RECV_MANY) {
        for (Event *e = node->events; e && node->posted; e = e->next)
            CHECK(e->kind != LANDING || e->completion.op != op);
        node->inboxes[node->posted++] = op;
        return WEFT_PENDING;
    }
    CHECK(op->length <= (op->verb == WEFT_OP_SEND ? d->packet_size : d->max_transfer));
    if (sim.fates[op->route] == ALWAYS_BUSY || sim_random(8) == 0)
        return -EAGAIN;
    weft_completion done = {.op = op, .last = 1};
    if (sim.fates[op->route] == RESETS || (sim.fail_one_in && sim_random(sim.fail_one_in) == 0)) {
        done.error = -ECONNRESET;
        return sim_random(2) ? -ECONNRESET : (schedule(node, REPORTING, done, 0), WEFT_PENDING);
    }
    if (op->verb == WEFT_OP_READ)
        return schedule(node, READING, done, 0), WEFT_PENDING;
    sim.packets[node - nodes]++;
    Event *e =
        schedule(&nodes[op->route], ARRIVING, (weft_completion){.length = op->length}, d->packet_size + 64);
    e->from = node - nodes;
    if (op->length <= 64 && !op->confirm)
        return memcpy(e->data, op->buf, op->length), WEFT_DONE;
    e->sent = op;
    return WEFT_PENDING;
}

static int landing(Node *node, const weft_op *inbox)
{
    for (Event *e = node->events; e; e = e->next) {
        if (e->kind == LANDING && e->completion.op == inbox)
            return 1;
    }
    return 0;
}

/* Gives a packet its place in the oldest inbox. */
static void arrive(Node *node, Event *e)
{
    weft_completion *c = &e->completion;
    if (e->sent) {
        memcpy(e->data, e->sent->buf, c->length);
        schedule(&nodes[e->from], REPORTING, (weft_completion){.op = e->sent, .last = 1}, 0);
    }
    if (sim.tamper)
        sim.tamper(e->from, node - nodes, e->data, &c->length, node->driver.packet_size + 64);
    c->op = node->inboxes[0];
    c->data = c->op->buf + node->filled;
    if (c->length > c->op->length - node->filled)
        c->length = c->op->length - node->filled, c->error = -EMSGSIZE;
    if (c->op->length - (node->filled += c->length) < node->driver.packet_size) {
        memmove(node->inboxes, node->inboxes + 1, --node->posted * sizeof *node->inboxes);
        node->filled = 0;
        if (release_apart)
            schedule(node, REPORTING, (weft_completion){.op = c->op, .last = 1}, 0);
        c->last = !release_apart;
    }
    e->kind = LANDING;
    e->due = sim.now + sim_random(max_delay);
}

static int read_remote(const weft_op *op)
{
    for (Region *r = nodes[op->route].regions; r; r = r->next) {
        uint64_t at = op->offset - r->base;
        if (r->key == op->key && r->access && at <= r->length && op->length <= r->length - at)
            return memcpy(op->buf, r->buf + at, op->length), 0;
    }
    return -EACCES;
}

static int waits(Node *node, const Event *e)
{
    const weft_op *op = e->completion.op;
    if (e->due > sim.now)
        return 1;
    if (e->kind == READING)
        return sim.unreadable[op->route] || sim.fates[op->route] != ALIVE;
    return e->kind == REPORTING && op->verb == WEFT_OP_RECV_MANY && landing(node, op);
}

static int collect(weft_driver *d, weft_completion *done, int most)
{
    Node *node = (Node *)d;
    for (Event *e = node->events; e; e = e->next) {
        if (e->kind == ARRIVING && e->due <= sim.now && node->posted > 0 &&
            !landing(node, node->filled ? NULL : node->inboxes[0]))
            arrive(node, e);
    }
    int n = 0;
    for (Event **at = &node->events, *e; (e = *at) && n < most;) {
        if (e->kind == ARRIVING || waits(node, e)) {
            at = &e->next;
            continue;
        }
        if (e->kind == LANDING)
            memcpy(e->completion.data, e->data, e->completion.length);
        else if (e->kind == READING)
            e->completion.error = read_remote(e->completion.op);
        done[n++] = e->completion;
        *at = e->next;
        free(e);
    }
    return n;
}

static uint64_t now(weft_driver *d)
{
    (void)d;
    return sim.now;
}

/* What a node has sent, and has not yet arrived, goes with it. */
static void shut(weft_driver *d)
{
    Node *node = (Node *)d;
    while (node->regions)
        withdraw(d, &(weft_region){.handle = node->regions});
    for (Node *other = nodes; other < nodes + NODES; other++) {
        for (Event **at = &other->events, *e; (e = *at);) {
            if (other == node || (e->kind == ARRIVING && e->from == node - nodes))
                *at = e->next, free(e);
            else
                at = &e->next;
        }
    }
    sim.ports[node - nodes] = NULL;
    sim.fates[node - nodes] = SILENT;
}

void sim_start(uint64_t seed, size_t packet_size, size_t max_transfer, const weft_port_config *config)
{
    static const struct weft_driver_calls calls = {insert, expose, withdraw, post, collect, now, shut, NULL};
    sim = (struct sim){0};
    check_seed = state = seed;
    release_apart = seed & 1;
    max_delay = seed & 4 ? 20 : 3;
    for (int i = 0; i < NODES; i++) {
        weft_address address = {.id = 1 + sim_random(UINT64_MAX), .length = 1, .name = {i}};
        nodes[i] =
            (Node){.driver = {&calls, address, packet_size, max_transfer, seed >> 1 & 1, seed >> 3 & 1}};
        EQUAL(weft_port_open(sim.drivers[i] = &nodes[i].driver, config, &sim.ports[i]), 0);
    }
    for (int i = 0; i < NODES * NODES; i++)
        EQUAL(weft_port_peer(sim.ports[i / NODES], &sim.drivers[i % NODES]->address), i % NODES);
}

void sim_stop(void)
{
    for (int i = 0; i < NODES; i++)
        sim.ports[i] ? weft_port_close(sim.ports[i]) : shut(&nodes[i].driver);
}

void sim_step(void)
{
    sim.now++;
    for (int i = 0; i < NODES; i++) {
        weft_request *done[4];
        int n = sim.fates[i] == ALIVE ? weft_port_poll(sim.ports[i], done, 4) : 0;
        CHECK(n >= 0);
        while (n-- > 0)
            EQUAL(done[n]->cookie++, 0);
    }
}

void sim_send(int from, weft_request *r, int to, uint64_t tag, char *buf, size_t length)
{
    *r = (weft_request){.buf = buf, .length = length, .tag = tag, .peer = to};
    r->cookie = weft_port_send(sim.ports[from], r, sim_random(4) == 0) == WEFT_DONE;
}

void sim_recv(int at, weft_request *r, int from, uint64_t tag, char *buf, size_t length)
{
    *r = (weft_request){.buf = buf, .length = length, .tag = tag, .peer = from};
    r->cookie = weft_port_recv(sim.ports[at], r) == WEFT_DONE;
}

void sim_wait(weft_request *r, int n)
{
    for (uint64_t end = sim.now + 200000; n-- > 0;) {
        while (!r[n].cookie) {
            sim_step();
            CHECK(sim.now < end);
        }
    }
}

int sim_close(unsigned set)
{
    int first = 0;
    for (uint64_t end = sim.now + 200000; set; sim_step()) {
        CHECK(sim.now < end);
        for (int i = 0; i < NODES; i++) {
            int result = set >> i & 1 ? weft_port_shutdown(sim.ports[i]) : WEFT_PENDING;
            if (result == WEFT_PENDING)
                continue;
            first = first ? first : result;
            weft_port_close(sim.ports[i]);
            set &= ~(1u << i);
        }
    }
    return first;
}
