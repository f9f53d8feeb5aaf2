/* The driver on libfabric, which is loaded on first use: the one that the process has already, or
 * WEFT_OFI_LIB, or libfabric.so.1. A call that takes why, which has WEFT_WHY bytes, explains its error there.
 */
#ifndef WEFT_FABRIC_H
#define WEFT_FABRIC_H

#include "weft_driver.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { WEFT_WHY = 512 };

/* What a provider can do, beyond carrying messages. */
enum { WEFT_CAN_RMA = 1, WEFT_CAN_ATOMIC = 2, WEFT_CAN_LEAVE_HOST = 4, WEFT_CAN_DEVICE_MEMORY = 8 };

/* A provider on one network. */
typedef struct {
    char name[32], fabric[64], domain[64];
    unsigned can;
} weft_provider;

/* Demands of other hardware, which an endpoint can be held to for testing. The last takes host memory for a
 * device's. */
enum { WEFT_FORCE_LOCAL = 1, WEFT_FORCE_ADDRESSES = 2, WEFT_FORCE_KEYS = 4, WEFT_FORCE_DEVICE = 8 };

/* Chooses a provider. What is null or 0 is left to Weft. */
typedef struct {
    const char *provider; /* such as "tcp", which also finds "tcp;ofi_rxm" */
    const char *domain;   /* such as "eth0" or "mlx5_0" */
    unsigned need;
    unsigned force;
    size_t eager_limit;  /* the longest message that is sent without asking */
    size_t max_transfer; /* lowers the provider's */
    uint64_t port;       /* of an endpoint on IPv4 */
    uint64_t reserved[4];
} weft_fabric_query;

/* Returns libfabric's major version times 65536 plus its minor one. */
int weft_fabric_version(char *why);

/* Fills in up to most providers, best first, and returns how many there are. */
int weft_fabric_list(weft_provider *providers, int most, char *why);

/* An interface or an adapter, on the provider that suits it best. */
typedef struct {
    weft_provider provider;
    char pci_path[256]; /* in /sys; empty if it has none */
    uint64_t guid;
    int megabits; /* in a second; 0 if unknown */
} weft_device;

/* Fills in up to most devices, and returns how many it has. They are those of one provider: the query's, or
 * else the best. Loopback is left out unless it is the only one, or is the query's domain. */
int weft_fabric_devices(const weft_fabric_query *, weft_device *, int most, char *why);

/* Opens a reliable endpoint on the best provider that fits and opens, and on its nearest adapter. It
 * describes that in chosen, unless that is null. */
int weft_fabric_open(const weft_fabric_query *, weft_driver **, weft_provider *chosen, char *why);

/* Opens the other driver, which runs on the Portals 4 API. Of the query, it heeds only the two limits. */
int weft_portals_open(const weft_fabric_query *, weft_driver **, char *why);

#ifdef __cplusplus
}
#endif

#endif
