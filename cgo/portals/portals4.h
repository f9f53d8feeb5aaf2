/* The Portals 4.3 API. Its specification says what each name means, and docs/portals.md what is particular to
 * Weft. Memory that a descriptor or an entry names stays the caller's, and must outlive it. Any thread may
 * call. */
#ifndef PORTALS4_H
#define PORTALS4_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PTL_MAJOR_VERSION 4
#define PTL_MINOR_VERSION 3

enum {
    PTL_OK,
    PTL_ARG_INVALID,
    PTL_CT_NONE_REACHED,
    PTL_EQ_DROPPED,
    PTL_EQ_EMPTY,
    PTL_FAIL,
    PTL_IGNORED,
    PTL_IN_USE,
    PTL_LIST_TOO_LONG,
    PTL_NO_INIT,
    PTL_NO_SPACE,
    PTL_PID_IN_USE,
    PTL_PT_FULL,
    PTL_PT_EQ_NEEDED,
    PTL_PT_IN_USE,
    PTL_ABORTED,
    PTL_INTERRUPTED /* never returned; for programs of earlier revisions */
};

typedef uint64_t ptl_size_t, ptl_match_bits_t, ptl_hdr_data_t;
typedef uint32_t ptl_pt_index_t, ptl_nid_t, ptl_pid_t, ptl_rank_t, ptl_uid_t;
typedef uint32_t ptl_handle_any_t, ptl_handle_ni_t, ptl_handle_eq_t, ptl_handle_ct_t, ptl_handle_md_t,
    ptl_handle_le_t, ptl_handle_me_t;
typedef unsigned int ptl_time_t, ptl_interface_t;
typedef int ptl_sr_value_t;
typedef unsigned char ptl_ni_fail_t, ptl_list_t, ptl_search_op_t, ptl_ack_req_t, ptl_op_t, ptl_datatype_t,
    ptl_event_kind_t;
typedef enum { PTL_SR_DROP_COUNT, PTL_SR_PERMISSION_VIOLATIONS, PTL_SR_OPERATION_VIOLATIONS } ptl_sr_index_t;

#define PTL_SR_LAST 3
#define PTL_EQ_NONE ((ptl_handle_eq_t)0x3fffffff)
#define PTL_CT_NONE ((ptl_handle_ct_t)0x5fffffff)
#define PTL_INVALID_HANDLE ((ptl_handle_any_t)UINT32_MAX)
#define PTL_IFACE_DEFAULT ((ptl_interface_t)UINT32_MAX)
#define PTL_NID_ANY ((ptl_nid_t)0xffff)
#define PTL_PID_ANY ((ptl_pid_t)0xffff)
#define PTL_PID_MAX ((ptl_pid_t)1024)
#define PTL_UID_ANY ((ptl_uid_t)UINT32_MAX)
#define PTL_PT_ANY ((ptl_pt_index_t)UINT32_MAX)
#define PTL_RANK_ANY ((ptl_rank_t)UINT32_MAX)
#define PTL_TIME_FOREVER ((ptl_time_t)UINT32_MAX)
#define PTL_SIZE_MAX ((ptl_size_t)UINT64_MAX)

typedef union {
    ptl_rank_t rank;
    struct {
        ptl_nid_t nid;
        ptl_pid_t pid;
    } phys;
} ptl_process_t;

int PtlInit(void);
void PtlFini(void);
void PtlAbort(void);
int PtlHandleIsEqual(ptl_handle_any_t, ptl_handle_any_t);

/* Interfaces */

#define PTL_NI_MATCHING (1 << 0)
#define PTL_NI_NO_MATCHING (1 << 1)
#define PTL_NI_LOGICAL (1 << 2)
#define PTL_NI_PHYSICAL (1 << 3)

#define PTL_TARGET_BIND_INACCESSIBLE (1 << 0)
#define PTL_TOTAL_DATA_ORDERING (1 << 1)
#define PTL_COHERENT_ATOMICS (1 << 2)

typedef struct {
    int max_entries, max_unexpected_headers, max_mds, max_cts, max_eqs, max_pt_index, max_iovecs,
        max_list_size, max_triggered_ops;
    ptl_size_t max_msg_size, max_atomic_size, max_fetch_atomic_size, max_waw_ordered_size,
        max_war_ordered_size, max_volatile_size;
    unsigned int features;
} ptl_ni_limits_t;

int PtlNIInit(ptl_interface_t, unsigned int options, ptl_pid_t, const ptl_ni_limits_t *desired,
              ptl_ni_limits_t *actual, ptl_handle_ni_t *);
int PtlNIFini(ptl_handle_ni_t);
int PtlNIStatus(ptl_handle_ni_t, ptl_sr_index_t, ptl_sr_value_t *);
int PtlNIHandle(ptl_handle_any_t, ptl_handle_ni_t *);
int PtlSetMap(ptl_handle_ni_t, ptl_size_t size, const ptl_process_t *);
int PtlGetMap(ptl_handle_ni_t, ptl_size_t size, ptl_process_t *, ptl_size_t *actual_size);
int PtlGetUid(ptl_handle_ni_t, ptl_uid_t *);
int PtlGetId(ptl_handle_ni_t, ptl_process_t *);
int PtlGetPhysId(ptl_handle_ni_t, ptl_process_t *);
int PtlStartBundle(ptl_handle_ni_t);
int PtlEndBundle(ptl_handle_ni_t);

/* The portal table */

#define PTL_PT_ONLY_USE_ONCE (1 << 0)
#define PTL_PT_FLOWCTRL (1 << 1)
#define PTL_PT_ONLY_TRUNCATE (1 << 2)
#define PTL_PT_MATCH_UNORDERED (1 << 3)
#define PTL_PT_ALLOC_DISABLED (1 << 4)

int PtlPTAlloc(ptl_handle_ni_t, unsigned int options, ptl_handle_eq_t, ptl_pt_index_t wanted,
               ptl_pt_index_t *);
int PtlPTFree(ptl_handle_ni_t, ptl_pt_index_t);
int PtlPTDisable(ptl_handle_ni_t, ptl_pt_index_t);
int PtlPTEnable(ptl_handle_ni_t, ptl_pt_index_t);

/* Memory descriptors */

#define PTL_IOVEC 1
#define PTL_MD_EVENT_CT_SEND (1 << 1)
#define PTL_MD_EVENT_CT_REPLY (1 << 2)
#define PTL_MD_EVENT_CT_ACK (1 << 3)
#define PTL_MD_UNORDERED (1 << 4)
#define PTL_MD_EVENT_SUCCESS_DISABLE (1 << 5)
#define PTL_MD_VOLATILE (1 << 6)
#define PTL_MD_EVENT_SEND_DISABLE (1 << 7)
#define PTL_MD_UNRELIABLE (1 << 8)
#define PTL_MD_EVENT_CT_BYTES (1 << 14)

typedef struct {
    void *iov_base;
    ptl_size_t iov_len;
} ptl_iovec_t;

typedef struct {
    void *start;
    ptl_size_t length;
    unsigned int options;
    ptl_handle_eq_t eq_handle;
    ptl_handle_ct_t ct_handle;
} ptl_md_t;

int PtlMDBind(ptl_handle_ni_t, const ptl_md_t *, ptl_handle_md_t *);
int PtlMDRelease(ptl_handle_md_t);

/* List entries, and match list entries */

#define PTL_PRIORITY_LIST 0
#define PTL_OVERFLOW_LIST 1
#define PTL_SEARCH_ONLY 0
#define PTL_SEARCH_DELETE 1

#define PTL_ME_OP_PUT (1 << 1)
#define PTL_ME_OP_GET (1 << 2)
#define PTL_ME_USE_ONCE (1 << 3)
#define PTL_ME_UNEXPECTED_HDR_DISABLE (1 << 4)
#define PTL_ME_IS_ACCESSIBLE (1 << 5)
#define PTL_ME_EVENT_LINK_DISABLE (1 << 6)
#define PTL_ME_EVENT_COMM_DISABLE (1 << 7)
#define PTL_ME_EVENT_FLOWCTRL_DISABLE (1 << 8)
#define PTL_ME_EVENT_SUCCESS_DISABLE (1 << 9)
#define PTL_ME_EVENT_OVER_DISABLE (1 << 10)
#define PTL_ME_EVENT_UNLINK_DISABLE (1 << 11)
#define PTL_ME_EVENT_CT_COMM (1 << 12)
#define PTL_ME_EVENT_CT_OVERFLOW (1 << 13)
#define PTL_ME_EVENT_CT_BYTES (1 << 14)
#define PTL_ME_MANAGE_LOCAL (1 << 15)
#define PTL_ME_NO_TRUNCATE (1 << 16)
#define PTL_ME_MAY_ALIGN (1 << 17)
#define PTL_ME_LOCAL_INC_UH_RLENGTH (1 << 18)

#define PTL_LE_OP_PUT PTL_ME_OP_PUT
#define PTL_LE_OP_GET PTL_ME_OP_GET
#define PTL_LE_USE_ONCE PTL_ME_USE_ONCE
#define PTL_LE_UNEXPECTED_HDR_DISABLE PTL_ME_UNEXPECTED_HDR_DISABLE
#define PTL_LE_IS_ACCESSIBLE PTL_ME_IS_ACCESSIBLE
#define PTL_LE_EVENT_LINK_DISABLE PTL_ME_EVENT_LINK_DISABLE
#define PTL_LE_EVENT_COMM_DISABLE PTL_ME_EVENT_COMM_DISABLE
#define PTL_LE_EVENT_FLOWCTRL_DISABLE PTL_ME_EVENT_FLOWCTRL_DISABLE
#define PTL_LE_EVENT_SUCCESS_DISABLE PTL_ME_EVENT_SUCCESS_DISABLE
#define PTL_LE_EVENT_OVER_DISABLE PTL_ME_EVENT_OVER_DISABLE
#define PTL_LE_EVENT_UNLINK_DISABLE PTL_ME_EVENT_UNLINK_DISABLE
#define PTL_LE_EVENT_CT_COMM PTL_ME_EVENT_CT_COMM
#define PTL_LE_EVENT_CT_OVERFLOW PTL_ME_EVENT_CT_OVERFLOW
#define PTL_LE_EVENT_CT_BYTES PTL_ME_EVENT_CT_BYTES

typedef struct {
    void *start;
    ptl_size_t length;
    ptl_handle_ct_t ct_handle;
    ptl_uid_t uid;
    unsigned int options;
} ptl_le_t;

typedef struct {
    void *start;
    ptl_size_t length;
    ptl_handle_ct_t ct_handle;
    ptl_uid_t uid;
    unsigned int options;
    ptl_process_t match_id;
    ptl_match_bits_t match_bits, ignore_bits;
    ptl_size_t min_free;
} ptl_me_t;

int PtlLEAppend(ptl_handle_ni_t, ptl_pt_index_t, const ptl_le_t *, ptl_list_t, void *user_ptr,
                ptl_handle_le_t *);
int PtlMEAppend(ptl_handle_ni_t, ptl_pt_index_t, const ptl_me_t *, ptl_list_t, void *user_ptr,
                ptl_handle_me_t *);
int PtlLEUnlink(ptl_handle_le_t);
int PtlMEUnlink(ptl_handle_me_t);
int PtlLESearch(ptl_handle_ni_t, ptl_pt_index_t, const ptl_le_t *, ptl_search_op_t, void *user_ptr);
int PtlMESearch(ptl_handle_ni_t, ptl_pt_index_t, const ptl_me_t *, ptl_search_op_t, void *user_ptr);

/* Event queues */

#define PTL_EVENT_GET 0
#define PTL_EVENT_GET_OVERFLOW 1
#define PTL_EVENT_PUT 2
#define PTL_EVENT_PUT_OVERFLOW 3
#define PTL_EVENT_ATOMIC 4
#define PTL_EVENT_ATOMIC_OVERFLOW 5
#define PTL_EVENT_FETCH_ATOMIC 6
#define PTL_EVENT_FETCH_ATOMIC_OVERFLOW 7
#define PTL_EVENT_REPLY 8
#define PTL_EVENT_SEND 9
#define PTL_EVENT_ACK 10
#define PTL_EVENT_PT_DISABLED 11
#define PTL_EVENT_LINK 12
#define PTL_EVENT_AUTO_UNLINK 13
#define PTL_EVENT_AUTO_FREE 14
#define PTL_EVENT_SEARCH 15

#define PTL_NI_OK 0
#define PTL_NI_UNDELIVERABLE 1
#define PTL_NI_DROPPED 2
#define PTL_NI_PT_DISABLED 3
#define PTL_NI_PERM_VIOLATION 4
#define PTL_NI_OP_VIOLATION 5
#define PTL_NI_NO_MATCH 6
#define PTL_NI_SEGV 7

typedef struct {
    void *start, *user_ptr;
    ptl_hdr_data_t hdr_data;
    ptl_match_bits_t match_bits;
    ptl_size_t rlength, mlength, remote_offset;
    ptl_process_t initiator;
    ptl_uid_t uid;
    ptl_pt_index_t pt_index;
    ptl_event_kind_t type;
    ptl_list_t ptl_list;
    ptl_ni_fail_t ni_fail_type;
    ptl_op_t atomic_operation;
    ptl_datatype_t atomic_type;
} ptl_event_t;

int PtlEQAlloc(ptl_handle_ni_t, ptl_size_t count, ptl_handle_eq_t *);
int PtlEQFree(ptl_handle_eq_t);
int PtlEQGet(ptl_handle_eq_t, ptl_event_t *);
int PtlEQWait(ptl_handle_eq_t, ptl_event_t *);
int PtlEQPoll(const ptl_handle_eq_t *, unsigned int size, ptl_time_t milliseconds, ptl_event_t *,
              unsigned int *which);

/* Counters */

typedef struct {
    ptl_size_t success, failure;
} ptl_ct_event_t;

int PtlCTAlloc(ptl_handle_ni_t, ptl_handle_ct_t *);
int PtlCTFree(ptl_handle_ct_t);
int PtlCTCancelTriggered(ptl_handle_ct_t);
int PtlCTGet(ptl_handle_ct_t, ptl_ct_event_t *);
int PtlCTWait(ptl_handle_ct_t, ptl_size_t test, ptl_ct_event_t *);
int PtlCTPoll(const ptl_handle_ct_t *, const ptl_size_t *tests, unsigned int size, ptl_time_t milliseconds,
              ptl_ct_event_t *, unsigned int *which);
int PtlCTSet(ptl_handle_ct_t, ptl_ct_event_t);
int PtlCTInc(ptl_handle_ct_t, ptl_ct_event_t);

/* Operations */

#define PTL_NO_ACK_REQ 0
#define PTL_ACK_REQ 1
#define PTL_CT_ACK_REQ 2
#define PTL_OC_ACK_REQ 3

#define PTL_MIN 0
#define PTL_MAX 1
#define PTL_SUM 2
#define PTL_PROD 3
#define PTL_LOR 4
#define PTL_LAND 5
#define PTL_BOR 6
#define PTL_BAND 7
#define PTL_LXOR 8
#define PTL_BXOR 9
#define PTL_SWAP 10
#define PTL_CSWAP 11
#define PTL_CSWAP_NE 12
#define PTL_CSWAP_LE 13
#define PTL_CSWAP_LT 14
#define PTL_CSWAP_GE 15
#define PTL_CSWAP_GT 16
#define PTL_MSWAP 17
#define PTL_DIFF 18
#define PTL_OP_LAST 19

#define PTL_INT8_T 0
#define PTL_UINT8_T 1
#define PTL_INT16_T 2
#define PTL_UINT16_T 3
#define PTL_INT32_T 4
#define PTL_UINT32_T 5
#define PTL_FLOAT 6
#define PTL_INT64_T 7
#define PTL_UINT64_T 8
#define PTL_DOUBLE 9
#define PTL_FLOAT_COMPLEX 10
#define PTL_DOUBLE_COMPLEX 11
#define PTL_LONG_DOUBLE 12
#define PTL_LONG_DOUBLE_COMPLEX 13
#define PTL_DATATYPE_LAST 14

int PtlPut(ptl_handle_md_t, ptl_size_t local_offset, ptl_size_t length, ptl_ack_req_t, ptl_process_t target,
           ptl_pt_index_t, ptl_match_bits_t, ptl_size_t remote_offset, void *user_ptr, ptl_hdr_data_t);
int PtlGet(ptl_handle_md_t, ptl_size_t local_offset, ptl_size_t length, ptl_process_t target, ptl_pt_index_t,
           ptl_match_bits_t, ptl_size_t remote_offset, void *user_ptr);
int PtlAtomic(ptl_handle_md_t, ptl_size_t local_offset, ptl_size_t length, ptl_ack_req_t,
              ptl_process_t target, ptl_pt_index_t, ptl_match_bits_t, ptl_size_t remote_offset,
              void *user_ptr, ptl_hdr_data_t, ptl_op_t, ptl_datatype_t);
int PtlFetchAtomic(ptl_handle_md_t get_md, ptl_size_t get_offset, ptl_handle_md_t put_md,
                   ptl_size_t put_offset, ptl_size_t length, ptl_process_t target, ptl_pt_index_t,
                   ptl_match_bits_t, ptl_size_t remote_offset, void *user_ptr, ptl_hdr_data_t, ptl_op_t,
                   ptl_datatype_t);
int PtlSwap(ptl_handle_md_t get_md, ptl_size_t get_offset, ptl_handle_md_t put_md, ptl_size_t put_offset,
            ptl_size_t length, ptl_process_t target, ptl_pt_index_t, ptl_match_bits_t,
            ptl_size_t remote_offset, void *user_ptr, ptl_hdr_data_t, const void *operand, ptl_op_t,
            ptl_datatype_t);
int PtlAtomicSync(void);

int PtlTriggeredPut(ptl_handle_md_t, ptl_size_t local_offset, ptl_size_t length, ptl_ack_req_t,
                    ptl_process_t target, ptl_pt_index_t, ptl_match_bits_t, ptl_size_t remote_offset,
                    void *user_ptr, ptl_hdr_data_t, ptl_handle_ct_t trigger, ptl_size_t threshold);
int PtlTriggeredGet(ptl_handle_md_t, ptl_size_t local_offset, ptl_size_t length, ptl_process_t target,
                    ptl_pt_index_t, ptl_match_bits_t, ptl_size_t remote_offset, void *user_ptr,
                    ptl_handle_ct_t trigger, ptl_size_t threshold);
int PtlTriggeredAtomic(ptl_handle_md_t, ptl_size_t local_offset, ptl_size_t length, ptl_ack_req_t,
                       ptl_process_t target, ptl_pt_index_t, ptl_match_bits_t, ptl_size_t remote_offset,
                       void *user_ptr, ptl_hdr_data_t, ptl_op_t, ptl_datatype_t, ptl_handle_ct_t trigger,
                       ptl_size_t threshold);
int PtlTriggeredFetchAtomic(ptl_handle_md_t get_md, ptl_size_t get_offset, ptl_handle_md_t put_md,
                            ptl_size_t put_offset, ptl_size_t length, ptl_process_t target, ptl_pt_index_t,
                            ptl_match_bits_t, ptl_size_t remote_offset, void *user_ptr, ptl_hdr_data_t,
                            ptl_op_t, ptl_datatype_t, ptl_handle_ct_t trigger, ptl_size_t threshold);
int PtlTriggeredSwap(ptl_handle_md_t get_md, ptl_size_t get_offset, ptl_handle_md_t put_md,
                     ptl_size_t put_offset, ptl_size_t length, ptl_process_t target, ptl_pt_index_t,
                     ptl_match_bits_t, ptl_size_t remote_offset, void *user_ptr, ptl_hdr_data_t,
                     const void *operand, ptl_op_t, ptl_datatype_t, ptl_handle_ct_t trigger,
                     ptl_size_t threshold);
int PtlTriggeredCTInc(ptl_handle_ct_t, ptl_ct_event_t, ptl_handle_ct_t trigger, ptl_size_t threshold);
int PtlTriggeredCTSet(ptl_handle_ct_t, ptl_ct_event_t, ptl_handle_ct_t trigger, ptl_size_t threshold);

#ifdef __cplusplus
}
#endif

#endif
