/* Part of optional.h: spawning, ports and sessions. */

/* clang-format off */
#define ABI_PROCESS_FUNCTIONS(X)

#define ABI_PROCESS_FUNCTIONS_4(X)

#define WEFT_PROCESS_CALLS(X)
/* clang-format on */
