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

enum { TYPE_BOOL = 1, TYPE_UINT32 = 14, SCOPE_GLOBAL = 3 };
#define RANK_WILDCARD (UINT32_MAX - 1)

static struct {
    int (*init)(Process *, Info *, size_t);
    int (*put)(uint8_t, const char *, Value *);
    int (*get)(const Process *, const char *, const Info *, size_t, Value **);
    int (*finalize)(Info *, size_t);
    Process self;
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
    pmix.finalize(NULL, 0);
}

/* Returns a number that the launcher has for a rank, or 0. It does not wait for one to be published. */
static uint32_t ask(uint32_t rank, const char *key)
{
    const Info at_once = {"pmix.immediate", 0, {TYPE_BOOL, {.flag = true}}};
    Process process = pmix.self;
    Value *value = NULL;
    process.rank = rank;
    bool found = pmix.get(&process, key, &at_once, 1, &value) == 0 && value && value->type == TYPE_UINT32;
    uint32_t number = found ? value->number : 0;
    free(value);
    return number;
}

int weft_pmix_job_size(void)
{
    char why[WEFT_MAX_TEXT];
    if (!join(weft_open_library("libpmix.so.2", 1, why)))
        return 0;
    int size = ask(RANK_WILDCARD, "pmix.job.size");
    weft_pmix_leave();
    return size;
}

int weft_pmix_sign(void *object)
{
    if (!join(object))
        return 0;
    /* MPI_Init commits this with the library's own values. An earlier commit would tell the launcher that
     * those are there too. */
    if (pmix.put(SCOPE_GLOBAL, "weft", &(Value){TYPE_UINT32, {.number = 1}}) == 0)
        return 1;
    weft_pmix_leave();
    return 0;
}

int weft_pmix_has_signed(int rank)
{
    return ask(rank, "weft");
}
