/* Part of optional.h: surviving the death of a rank (ULFM). Only Open MPI 5 can, so the values are its own.
 */

/* clang-format off */
enum { ABI_FT = 12, ABI_ERR_PROC_FAILED = 75, ABI_ERR_PROC_FAILED_PENDING = 76, ABI_ERR_REVOKED = 77 };

#define ABI_FAILURE_FUNCTIONS(X) \
    X(Comm_revoke, (Comm)) \
    X(Comm_shrink, (Comm, Comm *)) \
    X(Comm_iagree, (Comm, int *, Request *)) \
    X(Comm_get_failed, (Comm, Group *)) \
    X(Comm_ack_failed, (Comm, int, int *))

#define WEFT_FAILURE_CALLS(X) \
    /* flag: whether this job outlives a rank. Only then may the calls below be made. */ \
    X(tolerant, (void), ()) \
    X(comm_revoke, (weft_handle comm), (comm)) \
    /* handle: the new communicator, whose errors return. */ \
    X(comm_shrink, (weft_handle comm), (comm)) \
    /* handle: the request, which leaves the bitwise and of the ranks' flags. */ \
    X(comm_agree, (weft_handle comm, int *flags), (comm, flags)) \
    /* value: how many of comm's processes have died. Fills ranks with up to n of them, as ranks that comm \
     * addresses, or with a negative number. */ \
    X(comm_failed, (weft_handle comm, int acknowledge, int *ranks, int n), (comm, acknowledge, ranks, n))
/* clang-format on */
