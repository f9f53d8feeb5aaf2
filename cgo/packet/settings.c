/* As settings.h says. The strings stay the environment's. */
#include "settings.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *weft_setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Reads a duration such as 1500ms or 1m30s, and returns 0 if it is none. */
static double milliseconds(const char *text)
{
    double total = 0;
    for (char *unit; *text; text = unit + 1 + (unit[0] == 'm' && unit[1] == 's')) {
        double n = strtoul(text, &unit, 10), place = 1;
        if (*unit == '.') { /* strtod would go by the locale */
            while (*++unit >= '0' && *unit <= '9')
                n += (*unit - '0') * (place /= 10);
        }
        if (unit == text || !*unit || !strchr("hms", *unit))
            return 0;
        total += n * (*unit == 'h' ? 3600e3 : *unit == 's' ? 1e3 : unit[1] == 's' ? 1 : 60e3);
    }
    return total;
}

int weft_settings(weft_fabric_query *query, weft_port_config *config, char *why)
{
    const char *timeout = weft_setting("WEFT_PEER_TIMEOUT");
    double ms = timeout ? milliseconds(timeout) : 30e3;
    if (ms < 100 || ms > 3600e6) {
        snprintf(why, WEFT_WHY, "WEFT_PEER_TIMEOUT is \"%.64s\", not a duration from 100ms to 1000h",
                 timeout);
        return -EINVAL;
    }
    *config = (weft_port_config){.timeout_ms = ms};
    *query = (weft_fabric_query){.provider = weft_setting("WEFT_OFI_PROVIDER"),
                                 .domain = weft_setting("WEFT_OFI_DOMAIN")};
    if (query->provider &&
        strcmp(query->provider, "portals") == 0) /* which is for what runs on that library */
        query->provider = NULL;
    return 0;
}
