/* Asks a PMIx launcher how many ranks it has started, which no variable says. The types and values are those
 * of the PMIx standard. The library stays loaded, as its threads may outlive PMIx_Finalize. */
#include "internal.h"
#include <dlfcn.h>

typedef struct {
    char nspace[256];
    uint32_t rank;
} Process;

typedef struct {
    uint16_t type;
    _Alignas(8) uint32_t number;
} Value;

enum { TYPE_UINT32 = 14 };
#define RANK_WILDCARD (UINT32_MAX - 1)

static int ask(void *pmix)
{
    int (*init)(Process *, void *, size_t) = dlsym(pmix, "PMIx_Init");
    int (*get)(const Process *, const char *, void *, size_t, Value **) = dlsym(pmix, "PMIx_Get");
    int (*finalize)(void *, size_t) = dlsym(pmix, "PMIx_Finalize");
    Process job;
    Value *size = NULL;
    if (!init || !get || !finalize || init(&job, NULL, 0) != 0)
        return 0;
    job.rank = RANK_WILDCARD;
    int found = get(&job, "pmix.job.size", NULL, 0, &size) == 0 && size && size->type == TYPE_UINT32;
    finalize(NULL, 0);
    return found ? size->number : 0;
}

int weft_pmix_job_size(void)
{
    struct weft_signals signals;
    weft_signals_save(&signals);
    void *pmix = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
    int size = pmix ? ask(pmix) : 0;
    weft_signals_restore(&signals);
    return size;
}
