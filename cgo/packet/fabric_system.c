/* What the system says of an offer's device, and which device is nearest. The caller owns the results. */
#define _GNU_SOURCE
#include "fabric.h"
#include "settings.h"
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PATH = sizeof((weft_device *)0)->pci_path };

static FILE *open_in(const char *directory, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    return fopen(path, "re");
}

static int number_in(const char *directory, const char *name)
{
    int n = 0;
    FILE *file = open_in(directory, name);
    if (file && fscanf(file, "%d", &n) != 1)
        n = 0;
    if (file)
        fclose(file);
    return n > 0 ? n : 0;
}

/* Finds an offer's directory in /sys/class. A domain is an interface or an adapter, which some providers give
 * a suffix, as in rdmap0s6-rdm. */
static void find_class(const struct fi_info *info, char directory[MAX_PATH])
{
    const char *domain = info->domain_attr->name;
    snprintf(directory, MAX_PATH, "/sys/class/net/%s", domain);
    if (access(directory, F_OK) != 0)
        snprintf(directory, MAX_PATH, "/sys/class/%s/%.*s", weft_offer_is(info, "cxi") ? "cxi" : "infiniband",
                 (int)strcspn(domain, "-"), domain);
}

static int resolve_pci(const char *link, char path[MAX_PATH])
{
    char real[PATH_MAX];
    int found = realpath(link, real) && strstr(real, "/pci") && strlen(real) < MAX_PATH;
    strcpy(path, found ? real : "");
    return found;
}

/* Finds an offer's directory in /sys/devices, and returns whether it has one. */
static int find_pci(const struct fi_info *info, char path[MAX_PATH])
{
    char link[MAX_PATH + sizeof "/device"];
    const struct fi_bus_attr *bus = info->nic ? info->nic->bus_attr : NULL;
    if (bus && bus->bus_type == FI_BUS_PCI) {
        const struct fi_pci_attr *pci = &bus->attr.pci;
        snprintf(link, sizeof link, "/sys/bus/pci/devices/%04x:%02x:%02x.%x", pci->domain_id, pci->bus_id,
                 pci->device_id, pci->function_id);
        if (resolve_pci(link, path))
            return 1;
    }
    find_class(info, link);
    return resolve_pci(strcat(link, "/device"), path);
}

static int megabits(const struct fi_info *info)
{
    char directory[MAX_PATH];
    if (info->nic && info->nic->link_attr && info->nic->link_attr->speed >= 1000000)
        return info->nic->link_attr->speed / 1000000;
    find_class(info, directory);
    return number_in(directory, "speed") +
           1000 * number_in(directory, "ports/1/rate"); /* it has one at most */
}

void weft_offer_locate(const struct fi_info *info, weft_device *d)
{
    char name[PATH_MAX], host[HOST_NAME_MAX + 1] = "";
    d->megabits = megabits(info);
    gethostname(host, HOST_NAME_MAX);
    snprintf(name, sizeof name, "%s %s", host,
             find_pci(info, d->pci_path) ? d->pci_path : d->provider.domain);
    d->guid = 14695981039346656037u;
    for (const char *c = name; *c; c++)
        d->guid = (d->guid ^ (uint8_t)*c) * 1099511628211u;
}

/* Returns how many of the cores that this process may use are beside a device. */
static int cores_beside(const char *device)
{
    cpu_set_t own[8];
    int count = 0;
    FILE *list = sched_getaffinity(getpid(), sizeof own, own) ? NULL : open_in(device, "local_cpulist");
    for (unsigned first, last; list && fscanf(list, "%u", &first) == 1; fgetc(list)) { /* as in 0-15,32-47 */
        if (fscanf(list, "-%u", &last) != 1)
            last = first;
        for (unsigned core = first; core <= last && core < 8 * sizeof own; core++)
            count += CPU_ISSET_S(core, sizeof own, own) != 0;
    }
    if (list)
        fclose(list);
    return count;
}

static unsigned local_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                        "PALS_LOCAL_RANKID",          "PMI_LOCAL_RANK",
                                        "FLUX_TASK_LOCAL_ID",         "SLURM_LOCALID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (weft_is_set(names[i]))
            return strtoul(getenv(names[i]), NULL, 10);
    }
    return 0;
}

/* Adapters on another network are left alone, since peers that chose differently could not reach each other.
 * The ranks of a host take turns among adapters that are equally near. */
void weft_fabric_prefer_nearest(struct fi_info **list)
{
    enum { MOST = 64 };
    struct fi_info **nearest[MOST];
    int count = 0, most_cores = 0;
    for (struct fi_info **at = list; *at && count < MOST; at = &(*at)->next) {
        const struct fi_info *info = *at, *earlier = *list;
        char device[MAX_PATH];
        if (strcmp(info->fabric_attr->prov_name, earlier->fabric_attr->prov_name) != 0 ||
            strcmp(info->fabric_attr->name, earlier->fabric_attr->name) != 0)
            continue;
        while (strcmp(earlier->domain_attr->name, info->domain_attr->name) != 0)
            earlier = earlier->next;
        if (earlier != info || !find_pci(info, device))
            continue;
        const int cores = cores_beside(device);
        if (cores > most_cores) {
            most_cores = cores;
            count = 0;
        }
        if (cores == most_cores)
            nearest[count++] = at;
    }
    if (count == 0)
        return;
    struct fi_info **at = nearest[local_rank() % count], *chosen = *at;
    *at = chosen->next;
    chosen->next = *list;
    *list = chosen;
}
