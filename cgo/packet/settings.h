/* The variables by which a C library that has no other way is told what to open. */
#ifndef WEFT_SETTINGS_H
#define WEFT_SETTINGS_H

#include "weft_fabric.h"
#include "weft_port.h"

#pragma GCC visibility push(hidden)

/* Returns whether a variable holds anything but white space. */
int weft_is_set(const char *name);

/* Copies a variable into value, without the white space around it, and returns value. If the variable is not
 * set, it returns null and leaves value as it is. */
const char *weft_setting(const char *name, char *value, size_t size);

/* Reads WEFT_OFI_PROVIDER, WEFT_OFI_DOMAIN and WEFT_PEER_TIMEOUT. Returns 0, or an error and why.
 * The query's strings last until the next call, so callers must take turns. */
int weft_settings(weft_fabric_query *, weft_port_config *, char *why);

#pragma GCC visibility pop

#endif
