/* Lists the devices of a provider. The caller owns the results. */
#include "fabric.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Returns what a provider can do on a domain. */
static unsigned abilities_of(const weft_provider *wanted, const weft_provider *all, int count)
{
    for (const weft_provider *p = all; p < all + count; p++) {
        if (strcmp(p->name, wanted->name) == 0 && strcmp(p->domain, wanted->domain) == 0)
            return p->can;
    }
    return 0;
}

/* The devices are in the same order for every rank, since NCCL pairs them by number. */
int weft_fabric_devices(const weft_fabric_query *q, weft_device *devices, int most, char *why)
{
    enum { MOST_PROVIDERS = 512 };
    weft_provider best;
    weft_driver *trial;
    int err = weft_fabric_open(q, &trial, &best, why);
    if (err)
        return err;
    weft_driver_close(trial);
    weft_provider *all = calloc(MOST_PROVIDERS, sizeof *all);
    if (!all)
        return strcpy(why, "out of memory"), -ENOMEM;
    const Library *lib = weft_fabric_library(why);
    int count = 0, listed = weft_fabric_list(all, MOST_PROVIDERS, why);
    struct fi_info *offers = weft_fabric_offers(lib, 0);
    for (const struct fi_info *info = offers; info && count < most; info = info->next) {
        weft_provider p = weft_offer_describe(info, 0);
        int wanted = strcmp(p.name, best.name) == 0 &&
                     (q->domain ? strcmp(p.domain, best.domain) == 0 : strcmp(p.domain, "lo") != 0 || !count);
        for (int i = 0; i < count; i++)
            wanted &= strcmp(devices[i].provider.domain, p.domain) != 0;
        if (wanted) {
            p.can = abilities_of(&p, all, listed < MOST_PROVIDERS ? listed : MOST_PROVIDERS);
            devices[count] = (weft_device){.provider = p};
            weft_offer_locate(info, &devices[count++]);
        }
    }
    lib->freeinfo(offers);
    free(all);
    return count;
}
