/* Finds libfabric's providers, and chooses among them. Each list from libfabric is freed here. */
#define _GNU_SOURCE
#include "../signals/weft_signals.h"
#include "fabric.h"
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct {
    unsigned can;
    uint64_t caps;
    const char *name;
} abilities[] = {
    {WEFT_CAN_RMA, FI_WRITE | FI_REMOTE_WRITE, "remote reads and writes"},
    {WEFT_CAN_ATOMIC, FI_ATOMIC | FI_WRITE | FI_REMOTE_WRITE, "atomics"},
    {WEFT_CAN_LEAVE_HOST, FI_REMOTE_COMM, "other hosts"},
    {WEFT_CAN_DEVICE_MEMORY, FI_HMEM, "device memory"},
};
enum { ABILITIES = sizeof abilities / sizeof *abilities };

/* Lower is better: hardware in libfabric's own order, then software. Hardware under rxd counts as udp does,
 * since it then carries datagrams and nothing else. Among one provider's networks, those that leave the host
 * come first, and IPv4. */
static int rank(const struct fi_info *info)
{
    static const char *const software[] = {"tcp", "net", "udp", "sockets", "shm", "sm2", "lnx"};
    const char *name = info->fabric_attr->prov_name;
    int order = 0;
    for (int i = 0; i < (int)(sizeof software / sizeof *software); i++) {
        if (strstr(name, ";ofi_rxd") ? strcmp(software[i], "udp") == 0 : weft_offer_is(info, software[i]))
            order = 2 * i + 2 + (strchr(name, ';') != NULL);
    }
    return 4 * order + 2 * (strcmp(info->domain_attr->name, "lo") == 0) +
           (info->addr_format == FI_SOCKADDR_IN6);
}

/* Takes the first offer off a list. */
static struct fi_info *pop(struct fi_info **list)
{
    struct fi_info *info = *list;
    *list = info->next;
    info->next = NULL;
    return info;
}

/* Whether an offer claims what it cannot do. shm grants device memory without CUDA, net grants atomics and
 * has none, and before 2.5 rxd corrupts its lists when atomics run at the same time. */
static int overstates(const Library *lib, const struct fi_info *info, unsigned need)
{
    const char *name = info->fabric_attr->prov_name;
    if (need & WEFT_CAN_DEVICE_MEMORY && !weft_cuda_usable(lib))
        return 1;
    return need & WEFT_CAN_ATOMIC &&
           (strcmp(name, "net") == 0 || (strstr(name, "ofi_rxd") && lib->version() < FI_VERSION(2, 5)));
}

static struct fi_info *ask(const Library *lib, unsigned need)
{
    struct fi_info *hints = lib->dupinfo(NULL), *list = NULL;
    if (!hints)
        return NULL;
    hints->caps = FI_MSG | FI_SEND | FI_RECV | FI_MULTI_RECV | FI_RMA | FI_READ | FI_REMOTE_READ;
    for (int i = 0; i < ABILITIES; i++)
        hints->caps |= need & abilities[i].can ? abilities[i].caps : 0;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY |
                                  FI_MR_ENDPOINT | (need & WEFT_CAN_DEVICE_MEMORY ? FI_MR_HMEM : 0);

    /* For a caller of an API before 1.18, efa leaves RDMA off on its older adapters. */
    const uint32_t known = FI_VERSION(1, 18), version = lib->version();
    struct weft_signals signals; /* the first call loads the providers */
    weft_signals_save(&signals);
    if (lib->getinfo(version < known ? version : known, NULL, NULL, 0, hints, &list))
        list = NULL;
    weft_signals_restore(&signals);
    lib->freeinfo(hints);
    return list;
}

struct fi_info *weft_fabric_offers(const Library *lib, unsigned need)
{
    struct fi_info *sorted = NULL;
    for (struct fi_info *list = ask(lib, need); list;) {
        struct fi_info *info = pop(&list), **at = &sorted;
        if (overstates(lib, info, need)) {
            lib->freeinfo(info);
            continue;
        }
        for (const int own = rank(info); *at && rank(*at) <= own;)
            at = &(*at)->next;
        info->next = *at;
        *at = info;
    }
    return sorted;
}

static int same(const struct fi_info *a, const struct fi_info *b)
{
    return !strcmp(a->fabric_attr->prov_name, b->fabric_attr->prov_name) &&
           !strcmp(a->fabric_attr->name, b->fabric_attr->name) &&
           !strcmp(a->domain_attr->name, b->domain_attr->name);
}

static const struct fi_info *find_same(const struct fi_info *list, const struct fi_info *info)
{
    while (list && !same(list, info))
        list = list->next;
    return list;
}

static int fits(const struct fi_info *info, const char *provider, const char *domain)
{
    return (!provider || weft_offer_is(info, provider)) &&
           (!domain || strcasecmp(info->domain_attr->name, domain) == 0);
}

static struct fi_info *best(struct fi_info *list, const char *provider, const char *domain)
{
    while (list && !fits(list, provider, domain))
        list = list->next;
    return list;
}

weft_provider weft_offer_describe(const struct fi_info *info, unsigned can)
{
    weft_provider p = {.can = can};
    snprintf(p.name, sizeof p.name, "%s", info->fabric_attr->prov_name);
    snprintf(p.fabric, sizeof p.fabric, "%s", info->fabric_attr->name);
    snprintf(p.domain, sizeof p.domain, "%s", info->domain_attr->name);
    return p;
}

int weft_fabric_list(weft_provider *providers, int most, char *why)
{
    const Library *lib = weft_fabric_library(why);
    if (!lib)
        return -ELIBACC;
    struct fi_info *all = weft_fabric_offers(lib, 0), *able[ABILITIES];
    for (int i = 0; i < ABILITIES; i++)
        able[i] = weft_fabric_offers(lib, abilities[i].can);
    int count = 0;
    weft_fabric_prefer_nearest(&all);
    for (const struct fi_info *info = all; info; info = info->next) {
        if (find_same(all, info) != info || count++ >= most)
            continue;
        unsigned can = 0;
        for (int i = 0; i < ABILITIES; i++)
            can |= find_same(able[i], info) ? abilities[i].can : 0;
        providers[count - 1] = weft_offer_describe(info, can);
    }
    for (int i = 0; i < ABILITIES; i++)
        lib->freeinfo(able[i]);
    lib->freeinfo(all);
    return count;
}

/* Lists the providers, or one provider's domains, once each. */
static void list_names(char *text, size_t size, const struct fi_info *list, const char *provider)
{
    *text = 0;
    for (; list; list = list->next) {
        char word[80];
        snprintf(word, sizeof word, " \"%s\"",
                 provider ? list->domain_attr->name : list->fabric_attr->prov_name);
        if ((!provider || !*provider || weft_offer_is(list, provider)) && !strstr(text, word))
            snprintf(text + strlen(text), size - strlen(text), "%s", word);
    }
    if (!*text)
        snprintf(text, size, " none");
}

static void explain(const Library *lib, const weft_fabric_query *q, struct fi_info *able, char *why)
{
    char names[200], lacks[120] = "";
    struct fi_info *all = weft_fabric_offers(lib, 0), *meant = best(all, q->provider, q->domain);
    if (!best(all, q->provider, NULL)) {
        list_names(names, sizeof names, all, NULL);
        snprintf(why, WEFT_WHY, "libfabric has no provider \"%.64s\" of reliable endpoints here; it has%s%s",
                 q->provider ? q->provider : "", names, getenv("FI_PROVIDER") ? " (FI_PROVIDER is set)" : "");
    } else if (!meant) {
        list_names(names, sizeof names, all, q->provider ? q->provider : "");
        snprintf(why, WEFT_WHY, "there is no domain \"%.64s\"; there are%s", q->domain, names);
    } else {
        for (int i = 0; i < ABILITIES; i++) {
            struct fi_info *some =
                q->need & abilities[i].can ? weft_fabric_offers(lib, abilities[i].can) : NULL;
            if (q->need & abilities[i].can && !find_same(some, meant))
                snprintf(lacks + strlen(lacks), sizeof lacks - strlen(lacks), "%s%s", *lacks ? " or " : "",
                         abilities[i].name);
            lib->freeinfo(some);
        }
        list_names(names, sizeof names, able, NULL);
        snprintf(why, WEFT_WHY, "provider \"%.32s\" has no support for %s; these have:%s",
                 meant->fabric_attr->prov_name, *lacks ? lacks : "all of that at once", names);
    }
    lib->freeinfo(all);
}

struct fi_info *weft_fabric_candidates(const Library *lib, const weft_fabric_query *q, char *why)
{
    struct fi_info *able = weft_fabric_offers(lib, q->need), *list = NULL, **end = &list;
    if (!best(able, q->provider, q->domain))
        explain(lib, q, able, why);
    int exact = 0; /* letter case counts only if a domain has just that name, as two may differ by no more */
    for (const struct fi_info *info = able; info && q->domain; info = info->next)
        exact |= fits(info, q->provider, NULL) && strcmp(info->domain_attr->name, q->domain) == 0;
    while (able) {
        struct fi_info *info = pop(&able);
        if (fits(info, q->provider, q->domain) && !find_same(list, info) &&
            (!exact || strcmp(info->domain_attr->name, q->domain) == 0)) {
            *end = info;
            end = &info->next;
        } else {
            lib->freeinfo(info);
        }
    }
    weft_fabric_prefer_nearest(&list);
    return list;
}
