/* Checks that the C libraries read their variables as people type them. */
#include "settings.h"
#include "check.h"

long check_seed;

static weft_fabric_query query;

static void check_timeout(const char *text, long long ms)
{
    weft_port_config config = {0};
    char why[WEFT_WHY] = "";
    check_seed++; /* which is the row */
    setenv("WEFT_PEER_TIMEOUT", text, 1);
    EQUAL(weft_settings(&query, &config, why), ms ? 0 : -EINVAL);
    EQUAL(config.timeout_ms, ms);
    CHECK(ms || (strstr(why, "WEFT_PEER_TIMEOUT") && strstr(why, text)));
}

int main(void)
{
#define ROW(text, ms) check_timeout(text, ms);
#include "timeouts.h"

    setenv("WEFT_OFI_PROVIDER", " TCP\r", 1);
    setenv("WEFT_OFI_DOMAIN", " enP1s0\r", 1);
    check_timeout("1", 1000);
    CHECK(strcmp(query.provider, "tcp") == 0 && strcmp(query.domain, "enP1s0") == 0);

    setenv("WEFT_OFI_PROVIDER", "Portals ", 1);
    setenv("WEFT_OFI_DOMAIN", "\r", 1);
    check_timeout("1", 1000);
    CHECK(!query.provider && !query.domain);

    char path[32];
    setenv("WEFT_PORTALS_DIR", " /Scratch/My Job \r", 1);
    CHECK(strcmp(weft_setting("WEFT_PORTALS_DIR", path, sizeof path), "/Scratch/My Job") == 0);
    return 0;
}
