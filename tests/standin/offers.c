/* The stand-in's profiles, and the functions of libfabric that it replaces. The figures are those in each
 * provider's manual page and source. */
#define _GNU_SOURCE
#include "adapter.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PINNED = FI_MR_ALLOCATED | FI_MR_PROV_KEY, BASIC = PINNED | FI_MR_VIRT_ADDR };

static const Profile profiles[] = {
    {"efa",
     "efa",
     {"rdmap0s6-rdm", "rdmap0s7-rdm"},
     BASIC | FI_MR_LOCAL,
     NEEDS_1_18,
     0,
     FI_AV_TABLE,
     32,
     3928,
     4096},
    {"verbs",
     "verbs;ofi_rxm",
     {"mlx5_0", "mlx5_1"},
     BASIC | FI_MR_LOCAL,
     PINS_TO_WRITE | KEEPS_KEYS | IP_ADDRESSES,
     0,
     FI_AV_UNSPEC,
     16,
     192,
     128},
    {"cxi",
     "cxi",
     {"cxi0", "cxi1"},
     PINNED | FI_MR_ENDPOINT,
     KEEPS_KEYS | SIZES_QUEUE,
     0,
     FI_AV_UNSPEC,
     8,
     192,
     1024},
    {"psm3", "psm3", {"irdma0", "irdma1"}, 0, POLLS_RARELY, FI_CONTEXT, FI_AV_UNSPEC, 32, 64, UINT64_MAX},
    {"opx", "opx", {"hfi1_0", "hfi1_1"}, 0, DESCRIBES_ROOM, FI_CONTEXT2, FI_AV_MAP, 8, 16, UINT64_MAX},
    {"ucx", "ucx", {"ucx0", "ucx1"}, BASIC, NO_ATOMICS, FI_CONTEXT, FI_AV_MAP, 1024, 1024, 64},
};

const Profile *profile;

__attribute__((constructor)) static void choose_profile(void)
{
    const char *setting = getenv("STANDIN");
    for (size_t i = 0; setting && i < sizeof profiles / sizeof *profiles; i++) {
        if (strcmp(setting, profiles[i].setting) == 0)
            profile = &profiles[i];
    }
    if (!profile)
        breach("STANDIN must be efa, verbs, cxi, psm3, opx or ucx");
}

int has_fault(const char *name)
{
    const char *fault = getenv("STANDIN_FAULT");
    return fault && strcmp(fault, name) == 0;
}

#define REAL(function, version) ((__typeof__(&function))dlvsym(RTLD_NEXT, #function, "FABRIC_" version))

uint32_t fi_version(void)
{
    const uint32_t real = REAL(fi_version, "1.0")();
    return real > FI_VERSION(1, 18) ? real : FI_VERSION(1, 18);
}

struct fi_info *real_offer(uint64_t caps, in_port_t port)
{
    char service[8];
    struct fi_info *hints = fi_allocinfo(), *list = NULL;
    snprintf(service, sizeof service, "%d", port);
    hints->caps = caps;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->fabric_attr->prov_name = strdup("tcp;ofi_rxm");
    REAL(fi_getinfo, "1.3")(FI_VERSION(1, 17), "127.0.0.1", service, FI_SOURCE, hints, &list);
    fi_freeinfo(hints);
    if (list) {
        fi_freeinfo(list->next);
        list->next = NULL;
    }
    return list;
}

/* The cards are static, so libfabric's copy of one is the card itself. */
static int keep_card(struct fid *card)
{
    (void)card;
    return 0;
}

static int copy_card(struct fid *card, int command, void *copy)
{
    if (command == FI_DUP)
        *(struct fid **)copy = card;
    return command == FI_DUP ? 0 : -FI_ENOSYS;
}

static struct fi_ops card_calls = {.size = sizeof card_calls, .close = keep_card, .control = copy_card};
static struct fi_link_attr card_link = {.speed = 200000000000};
static struct fi_bus_attr buses[] = {{FI_BUS_PCI, {{0xfeed, 0, 0, 0}}}, {FI_BUS_PCI, {{0xfeed, 1, 0, 0}}}};
static struct fid_nic cards[] = {{{.ops = &card_calls}, NULL, &buses[0], &card_link, NULL},
                                 {{.ops = &card_calls}, NULL, &buses[1], &card_link, NULL}};

static void replace(char **text, const char *with)
{
    free(*text);
    *text = strdup(with);
}

static struct fi_info *disguise(const struct fi_info *real, int card)
{
    struct fi_info *info = fi_dupinfo(real);
    replace(&info->fabric_attr->prov_name, profile->provider);
    replace(&info->fabric_attr->name, "stand-in");
    replace(&info->domain_attr->name, profile->domains[card]);
    if (info->nic)
        fi_close(&info->nic->fid);
    info->nic = &cards[card];
    info->mode = profile->mode;
    info->domain_attr->mr_mode = profile->mr_mode;
    info->domain_attr->av_type = profile->av_type;
    info->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    info->tx_attr->inject_size = profile->inject_size;
    info->tx_attr->size = profile->queue_size;
    if (!(profile->habits & IP_ADDRESSES)) {
        free(info->src_addr);
        info->src_addr = NULL;
        info->src_addrlen = 0;
        info->addr_format = FI_FORMAT_UNSPEC;
    }
    return info;
}

/* The real tcp;ofi_rxm comes first in the list, so the caller has to know which is better. */
int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
               const struct fi_info *hints, struct fi_info **list)
{
    if (flags) /* rxm is asking for its core */
        return REAL(fi_getinfo, "1.3")(version, node, service, flags, hints, list);
    if (profile->habits & NEEDS_1_18 && version < FI_VERSION(1, 18))
        breach("%s leaves RDMA off for a caller of API 1.%d", profile->provider, FI_MINOR(version));
    if (!(*list = real_offer(hints->caps, 0)))
        return -FI_ENODATA;
    if (profile->mode & ~hints->mode || profile->mr_mode & ~hints->domain_attr->mr_mode ||
        (profile->habits & NO_ATOMICS && hints->caps & FI_ATOMIC))
        return 0;
    (*list)->next = disguise(*list, 0);
    (*list)->next->next = disguise(*list, 1);
    return 0;
}

int real_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric)
{
    return REAL(fi_fabric, "1.1")(attr, fabric, NULL);
}

/* The fabric has no state, since each domain opens a real one for itself. */
int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    static struct fi_ops_fabric calls = {.size = sizeof calls, .domain = open_domain};
    static struct fid_fabric only = {.fid.ops = &card_calls, .ops = &calls};
    if (!attr->name || strcmp(attr->name, "stand-in") != 0)
        return REAL(fi_fabric, "1.1")(attr, fabric, context);
    *fabric = &only;
    return 0;
}
