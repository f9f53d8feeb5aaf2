/* Part of optional.h: persistent collectives and partitioned messages. */

/* clang-format off */
#define ABI_PERSISTENT_FUNCTIONS(X)

#define ABI_PERSISTENT_FUNCTIONS_4(X)

#define WEFT_PERSISTENT_CALLS(X)
/* clang-format on */
