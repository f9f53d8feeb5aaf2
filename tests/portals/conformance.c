/* What only C can ask of Portals: handles, limits, timeouts, aborting, the whole address space, and processes
 * that come and go. The tests of package portals cover the rest. */
#include "../packet/check.h"
#include <complex.h>
#include <portals4.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define OK(call) EQUAL(call, PTL_OK)

long check_seed;
static ptl_handle_ni_t ni;
static ptl_handle_eq_t eq;
static ptl_handle_md_t everything;
static ptl_process_t self;

static void begin(ptl_pid_t pid, const ptl_ni_limits_t *limits)
{
    ptl_pt_index_t index;
    OK(PtlInit());
    OK(PtlNIInit(PTL_IFACE_DEFAULT, PTL_NI_NO_MATCHING | PTL_NI_PHYSICAL, pid, limits, NULL, &ni));
    OK(PtlGetId(ni, &self));
    OK(PtlEQAlloc(ni, 64, &eq));
    OK(PtlPTAlloc(ni, 0, PTL_EQ_NONE, PTL_PT_ANY, &index));
    EQUAL(index, 0);
    OK(PtlMDBind(ni, &(ptl_md_t){NULL, PTL_SIZE_MAX, PTL_MD_EVENT_SEND_DISABLE, eq, PTL_CT_NONE},
                 &everything));
}

static int offer(void *start, ptl_size_t length, ptl_handle_le_t *le)
{
    return PtlLEAppend(ni, 0,
                       &(ptl_le_t){start, length, PTL_CT_NONE, PTL_UID_ANY, PTL_LE_OP_PUT | PTL_LE_OP_GET},
                       PTL_PRIORITY_LIST, NULL, le);
}

/* Returns how the operation that was started has ended. */
static int outcome(int started)
{
    ptl_event_t e;
    OK(started);
    do
        OK(PtlEQWait(eq, &e));
    while (e.type == PTL_EVENT_SEND);
    return e.ni_fail_type;
}

static int put(const void *buf, size_t length, ptl_process_t to, ptl_size_t at)
{
    return outcome(PtlPut(everything, (uintptr_t)buf, length, PTL_ACK_REQ, to, 0, 0, at, NULL, 0));
}

static void stale_and_made_up_handles_are_refused(void)
{
    ptl_handle_ct_t stale, ct;
    ptl_ct_event_t value;
    ptl_event_t e;
    EQUAL(PtlCTAlloc(0, &ct), PTL_NO_INIT);
    begin(PTL_PID_ANY, NULL);
    OK(PtlCTAlloc(ni, &stale));
    OK(PtlCTFree(stale));
    for (int i = 0; i < 100000; i++) {
        OK(PtlCTAlloc(ni, &ct));
        EQUAL(PtlCTInc(stale, (ptl_ct_event_t){1, 0}), PTL_ARG_INVALID);
        OK(PtlCTFree(ct));
    }
    for (uint32_t i = 0, h = 0; i < 100000; i++, h = h * 1664525 + 1013904223) {
        const int results[] = {PtlCTGet(h, &value),
                               PtlEQGet(h, &e),
                               PtlMDRelease(h),
                               PtlLEUnlink(h),
                               PtlNIFini(h),
                               PtlPTFree(h, 0),
                               PtlGet(h, 0, 0, self, 0, 0, 0, NULL),
                               PtlNIHandle(h, &ct)};
        for (int j = 0; j < 8; j++)
            EQUAL(results[j], PTL_ARG_INVALID);
    }
    EQUAL(PtlCTFree(eq), PTL_ARG_INVALID);
    EQUAL(PtlEQGet(eq, NULL), PTL_ARG_INVALID);
    EQUAL(PtlMEAppend(ni, 0, &(ptl_me_t){.ct_handle = PTL_CT_NONE}, 0, NULL, &ct), PTL_ARG_INVALID);
    EQUAL(offer(NULL, 8, &ct), PTL_ARG_INVALID);
    EQUAL(PtlEndBundle(ni), PTL_ARG_INVALID);
    OK(PtlNIHandle(eq, &ct));
    CHECK(PtlHandleIsEqual(ct, ni));
    OK(PtlNIFini(ni));
    EQUAL(PtlEQGet(eq, &e), PTL_ARG_INVALID);
    PtlFini();
}

static void limits_are_exact(void)
{
    ptl_handle_any_t h, ct;
    begin(PTL_PID_ANY, &(ptl_ni_limits_t){.max_list_size = 2,
                                          .max_mds = 1,
                                          .max_cts = 1,
                                          .max_eqs = 1,
                                          .max_pt_index = 1,
                                          .max_triggered_ops = 1});
    OK(offer(NULL, 0, &h));
    OK(offer(NULL, 0, &h));
    EQUAL(offer(NULL, 0, &h), PTL_LIST_TOO_LONG);
    EQUAL(PtlPTFree(ni, 0), PTL_IN_USE);
    EQUAL(PtlMDBind(ni, &(ptl_md_t){NULL, 0, 0, PTL_EQ_NONE, PTL_CT_NONE}, &h), PTL_NO_SPACE);
    EQUAL(PtlEQAlloc(ni, 1, &h), PTL_NO_SPACE);
    OK(PtlCTAlloc(ni, &ct));
    EQUAL(PtlCTAlloc(ni, &h), PTL_NO_SPACE);
    OK(PtlPTAlloc(ni, 0, eq, PTL_PT_ANY, &h));
    EQUAL(PtlPTAlloc(ni, 0, eq, PTL_PT_ANY, &h), PTL_PT_FULL);
    OK(PtlTriggeredGet(everything, 0, 0, self, 0, 0, 0, NULL, ct, 9));
    EQUAL(PtlTriggeredCTInc(ct, (ptl_ct_event_t){1, 0}, ct, 9), PTL_NO_SPACE);
    PtlFini(); /* which closes it all */
}

static void the_address_space_is_checked_and_long_doubles_add(void)
{
    ptl_handle_le_t le;
    long double complex sum = 1 + 2 * I, term = 3 + 4 * I, old = 0;
    char *locked = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    begin(PTL_PID_ANY, NULL);
    OK(offer(NULL, PTL_SIZE_MAX, &le));
    EQUAL(put("x", 1, self, 8), PTL_NI_SEGV);
    EQUAL(put("x", 1, self, (uintptr_t)locked), PTL_NI_SEGV);
    EQUAL(outcome(PtlFetchAtomic(everything, (uintptr_t)&old, everything, (uintptr_t)&term, sizeof term, self,
                                 0, 0, (uintptr_t)&sum, NULL, 0, PTL_SUM, PTL_LONG_DOUBLE_COMPLEX)),
          PTL_NI_OK);
    OK(PtlAtomicSync());
    CHECK(old == 1 + 2 * I && sum == 4 + 6 * I);
    PtlFini();
}

static void *wait_for_ever(void *ct)
{
    EQUAL(ct ? PtlCTWait(*(ptl_handle_ct_t *)ct, 1, &(ptl_ct_event_t){0}) : PtlEQWait(eq, &(ptl_event_t){0}),
          PTL_ABORTED);
    return NULL;
}

static void polls_time_out_and_abort_ends_waits(void)
{
    pthread_t threads[2];
    ptl_handle_ct_t cts[2];
    ptl_ct_event_t value;
    unsigned which;
    begin(PTL_PID_ANY, NULL);
    OK(PtlCTAlloc(ni, &cts[0]));
    OK(PtlCTAlloc(ni, &cts[1]));
    for (int i = 0; i < 2; i++)
        EQUAL(pthread_create(&threads[i], NULL, wait_for_ever, i ? cts : NULL), 0);
    OK(PtlCTSet(cts[1], (ptl_ct_event_t){2, 0}));
    EQUAL(PtlEQPoll(&eq, 1, 20, &(ptl_event_t){0}, &which), PTL_EQ_EMPTY);
    EQUAL(PtlCTPoll(cts, (ptl_size_t[]){1, 3}, 2, 20, &value, &which), PTL_CT_NONE_REACHED);
    OK(PtlCTPoll(cts, (ptl_size_t[]){1, 2}, 2, 0, &value, &which));
    CHECK(which == 1 && value.success == 2);
    PtlAbort();
    for (int i = 0; i < 2; i++)
        EQUAL(pthread_join(threads[i], NULL), 0);
    wait_for_ever(NULL);
    PtlFini();
}

/* A server makes no call while its memory is used. It is told to exit, or else killed. */
static pid_t serve(int *stop)
{
    int ready[2], stopping[2];
    char byte;
    CHECK(pipe(ready) == 0 && pipe(stopping) == 0);
    pid_t child = fork();
    if (!child) {
        char fds[2][16];
        snprintf(fds[0], 16, "%d", stopping[0]);
        snprintf(fds[1], 16, "%d", ready[1]);
        execl("/proc/self/exe", "server", fds[0], fds[1], (char *)NULL);
    }
    EQUAL(read(ready[0], &byte, 1), 1);
    *stop = stopping[1];
    return child;
}

static int be_server(int stop, int ready)
{
    static char memory[1 << 20];
    ptl_handle_le_t le;
    EQUAL(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);
    begin(7, NULL);
    OK(offer(memory, sizeof memory, &le));
    EQUAL(write(ready, "", 1), 1);
    EQUAL(read(stop, memory, 1), 1);
    PtlFini();
    return 0;
}

static void a_chosen_pid_reaches_each_process_that_has_it(void)
{
    static char out[1 << 20], in[1 << 20];
    int stop, status;
    setenv("WEFT_PEER_TIMEOUT", "0.5s", 1);
    pid_t child = serve(&stop);
    OK(PtlInit());
    EQUAL(PtlNIInit(PTL_IFACE_DEFAULT, PTL_NI_MATCHING | PTL_NI_LOGICAL, 7, NULL, NULL, &ni), PTL_PID_IN_USE);
    PtlFini();
    begin(PTL_PID_ANY, NULL);
    const ptl_process_t server = {.phys = {self.phys.nid, 7}}, nobody = {.phys = {self.phys.nid, 8}};
    for (int life = 0; life < 2; life++) {
        EQUAL(put(fill(out, sizeof out, life), sizeof out, server, 0), PTL_NI_OK);
        EQUAL(outcome(PtlGet(everything, (uintptr_t)in, sizeof in, server, 0, 0, 0, NULL)), PTL_NI_OK);
        CHECK(holds(in, sizeof in, life));
        EQUAL(life ? kill(child, SIGKILL) + 1 : write(stop, "", 1), 1);
        CHECK(waitpid(child, &status, 0) == child && (life || status == 0));
        EQUAL(put(out, sizeof out, server, 0), PTL_NI_UNDELIVERABLE);
        EQUAL(put(out, 8, nobody, 0), PTL_NI_UNDELIVERABLE);
        if (!life) {
            child = serve(&stop);
            usleep(600000);
        }
    }
    PtlFini();
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return be_server(atoi(argv[1]), atoi(argv[2]));
    stale_and_made_up_handles_are_refused();
    limits_are_exact();
    the_address_space_is_checked_and_long_doubles_add();
    polls_time_out_and_abort_ends_waits();
    a_chosen_pid_reaches_each_process_that_has_it();
    return 0;
}
