/* Part of optional.h: surviving the death of a rank (ULFM). */

/* clang-format off */
#define ABI_FAILURE_FUNCTIONS(X)

#define WEFT_FAILURE_CALLS(X)
/* clang-format on */
