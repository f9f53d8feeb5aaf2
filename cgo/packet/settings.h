/* The variables by which a C library that has no other way is told what to open. */
#ifndef WEFT_SETTINGS_H
#define WEFT_SETTINGS_H

#include "weft_fabric.h"
#include "weft_port.h"

#pragma GCC visibility push(hidden)

/* Returns a variable, or null if it is empty. */
const char *weft_setting(const char *name);

/* Reads WEFT_OFI_PROVIDER, WEFT_OFI_DOMAIN and WEFT_PEER_TIMEOUT. Returns 0, or an error and why. */
int weft_settings(weft_fabric_query *, weft_port_config *, char *why);

#pragma GCC visibility pop

#endif
