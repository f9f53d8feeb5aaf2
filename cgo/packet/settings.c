/* As settings.h says. A value means the same here as in the Go package internal/setting, and the tests of
 * both go through tests/packet/timeouts.h. Nothing here uses strtod or ctype.h, which go by the locale. */
#include "settings.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACE " \t\n\v\f\r"

int weft_is_set(const char *name)
{
    const char *value = getenv(name);
    return value && value[strspn(value, SPACE)];
}

const char *weft_setting(const char *name, char *value, size_t size)
{
    if (!weft_is_set(name))
        return NULL;
    const char *start = getenv(name) + strspn(getenv(name), SPACE), *end = start + strlen(start);
    while (strchr(SPACE, end[-1]))
        end--;
    snprintf(value, size, "%.*s", (int)(end - start), start);
    return value;
}

static char *lower(char *text)
{
    for (char *c = text; *c; c++)
        *c += *c >= 'A' && *c <= 'Z' ? 'a' - 'A' : 0;
    return text;
}

static int is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Reads a number such as 1_000, 2.5 or 1e6, and moves past it. Returns NaN if there is none. */
static double number(const char **text)
{
    const char *c = *text;
    double n = 0;
    long power = 0;
    if (!is_digit(c[*c == '.']))
        return NAN;
    for (; is_digit(*c); c += 1 + (c[1] == '_' && is_digit(c[2])))
        n = 10 * n + (*c - '0');
    if (*c == '.') {
        for (c++; is_digit(*c); c++, power--)
            n = 10 * n + (*c - '0');
    }
    if (*c == 'e' && is_digit(c[1 + (c[1] == '+' || c[1] == '-')])) {
        long exponent = strtol(c + 1, (char **)&c, 10);
        power += exponent > 999 ? 999 : exponent < -999 ? -999 : exponent;
    }
    for (; power; power += power < 0 ? 1 : -1)
        n = power < 0 ? n / 10 : n * 10;
    *text = c;
    return n;
}

/* Reads a unit of time, and moves past it. Returns its nanoseconds, or NaN if it is unknown. */
static double unit(const char **text)
{
    static const struct {
        const char *spellings;
        double nanoseconds;
    } units[] = {
        {" ns nsec nsecs nanosecond nanoseconds ", 1},
        {" us µs μs usec usecs microsecond microseconds ", 1e3},
        {" ms msec msecs millisecond milliseconds ", 1e6},
        {" s sec secs second seconds ", 1e9},
        {" m min mins minute minutes ", 60e9},
        {" h hr hrs hour hours ", 3600e9},
        {" d day days ", 86400e9},
    };
    char word[20];
    *text += strspn(*text, SPACE);
    const int length = strcspn(*text, SPACE "0123456789.");
    snprintf(word, sizeof word, " %.*s ", length, *text);
    *text += length + strspn(*text + length, SPACE);
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (strstr(units[i].spellings, word))
            return units[i].nanoseconds;
    }
    return NAN;
}

/* Reads a duration in lower case, such as 1500ms, "2 min" or 1m30s. A number alone means seconds. */
static double nanoseconds(const char *text)
{
    text += *text == '+';
    double total = number(&text);
    total *= *text ? unit(&text) : 1e9;
    while (*text && !isnan(total)) {
        const double n = number(&text);
        total += n * unit(&text);
    }
    return total;
}

int weft_settings(weft_fabric_query *query, weft_port_config *config, char *why)
{
    static char provider[256], domain[256];
    char timeout[256] = "30s", lowered[sizeof timeout];
    weft_setting("WEFT_PEER_TIMEOUT", timeout, sizeof timeout);
    const double ns = nanoseconds(lower(strcpy(lowered, timeout))) + 0.5; /* to round it */
    if (!(ns >= 100e6 && ns < 1000 * 3600e9 + 1)) {
        snprintf(
            why, WEFT_WHY,
            "WEFT_PEER_TIMEOUT is \"%.64s\", not a duration from 100ms to 1000h, such as 30, 1.5s or 2m30s",
            timeout);
        return -EINVAL;
    }
    *config = (weft_port_config){.timeout_ms = (uint64_t)ns / 1000000};
    *query = (weft_fabric_query){.provider = weft_setting("WEFT_OFI_PROVIDER", provider, sizeof provider),
                                 .domain = weft_setting("WEFT_OFI_DOMAIN", domain, sizeof domain)};
    /* The provider "portals" is for what runs on that library, and not for the library itself. */
    if (query->provider && strcmp(lower(provider), "portals") == 0)
        query->provider = NULL;
    return 0;
}
