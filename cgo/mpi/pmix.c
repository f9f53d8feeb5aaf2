/* The few questions that Weft puts to a PMIx launcher itself. The types and values are those of the PMIx
 * standard. The library stays loaded, as its threads may outlive PMIx_Finalize. */
#define _GNU_SOURCE
#include "internal.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    char nspace[256];
    uint32_t rank;
} Process;

typedef struct {
    uint16_t type;
    union {
        bool flag;
        uint32_t number;
        uint64_t widest[3];
    };
} Value;

typedef struct {
    char key[512];
    uint32_t flags;
    Value value;
} Info;

enum { TYPE_BOOL = 1, TYPE_INT = 6, TYPE_UINT32 = 14, SCOPE_GLOBAL = 3 };
#define RANK_WILDCARD (UINT32_MAX - 1)

static struct {
    int (*init)(Process *, Info *, size_t);
    int (*put)(uint8_t, const char *, Value *);
    int (*get)(const Process *, const char *, const Info *, size_t, Value **);
    int (*finalize)(Info *, size_t);
    Process self;
    bool given; /* to Open MPI, which ends it */
} pmix;

/* Open MPI 4 may have a copy of PMIx inside one of its components, with a prefix on each name. */
static void *function(void *object, const char *name)
{
    char prefixed[64];
    snprintf(prefixed, sizeof prefixed, "OPAL_MCA_PMIX3X_%s", name);
    void *own = dlsym(object, prefixed);
    return own ? own : dlsym(object, name);
}

/* PMIx counts the calls of PMIx_Init, so this may come before or after the MPI library's own. */
static bool join(void *object)
{
    struct weft_signals signals;
    weft_signals_save(&signals);
    bool joined = object && (pmix.init = function(object, "PMIx_Init")) &&
                  (pmix.put = function(object, "PMIx_Put")) && (pmix.get = function(object, "PMIx_Get")) &&
                  (pmix.finalize = function(object, "PMIx_Finalize")) && pmix.init(&pmix.self, NULL, 0) == 0;
    weft_signals_restore(&signals);
    return joined;
}

void weft_pmix_leave(void)
{
    if (!pmix.given)
        pmix.finalize(NULL, 0);
}

static const Info at_once = {"pmix.immediate", 0, {TYPE_BOOL, {.flag = true}}};

/* Returns a number that the launcher has for a rank, or 0. */
static uint32_t ask(uint32_t rank, const char *key, const Info *how)
{
    Process process = pmix.self;
    Value *value = NULL;
    process.rank = rank;
    bool found = pmix.get(&process, key, how, 1, &value) == 0 && value && value->type == TYPE_UINT32;
    uint32_t number = found ? value->number : 0;
    free(value);
    return number;
}

int weft_pmix_job_size(void)
{
    char why[WEFT_MAX_TEXT];
    if (!join(weft_open_library("libpmix.so.2", 1, why)))
        return 0;
    int size = ask(RANK_WILDCARD, "pmix.job.size", &at_once);
    weft_pmix_leave();
    return size;
}

int weft_pmix_sign(void *object)
{
    if (!join(object))
        return 0;
    /* Open MPI 5.0 takes over a PMIx that has been started, but does not ask it for the process's name. */
    struct {
        uint32_t job, rank;
        Process process;
    } *theirs = dlsym(object, "MPI_Session_init") ? dlsym(object, "opal_process_info") : NULL;
    if ((pmix.given = theirs))
        theirs->process = pmix.self;
    /* MPI_Init commits this with the library's own values. An earlier commit would tell the launcher that
     * those are there too. */
    return pmix.put(SCOPE_GLOBAL, "weft", &(Value){TYPE_UINT32, {.number = 1}}) == 0;
}

int weft_pmix_has_signed(int rank)
{
    const Info patiently = {"pmix.timeout", 0, {TYPE_INT, {.number = 10}}};
    if (!pmix.given || ask(rank, "pmix.nodeid", &at_once) == ask(pmix.self.rank, "pmix.nodeid", &at_once))
        return ask(rank, "weft", &at_once);
    /* Open MPI 5's launcher may leave a rank's values on its own host, and then only a time limit shows that
     * one is missing. In a job of several commands that is likely, so there the ranks on other hosts are not
     * asked. */
    return ask(RANK_WILDCARD, "pmix.job.napps", &at_once) <= 1 && ask(rank, "weft", &patiently);
}
