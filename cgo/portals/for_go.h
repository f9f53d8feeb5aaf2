/* The API as package portals calls it. Tokens and pinned addresses are integers, which cgo does not search,
 * and which Go's collector does not take for pointers. */
#ifndef WEFT_PORTALS_FOR_GO_H
#define WEFT_PORTALS_FOR_GO_H

#include "extension.h"

static inline ptl_process_t weft_go_process(uint32_t nid, uint32_t pid)
{
    return (ptl_process_t){.phys = {nid, pid}};
}

typedef struct {
    int result;
    ptl_handle_any_t handle;
} weft_made;

static inline weft_made weft_go_bind(ptl_handle_ni_t ni, uintptr_t start, ptl_size_t length, unsigned options,
                                     ptl_handle_eq_t eq, ptl_handle_ct_t ct)
{
    weft_made made = {0};
    made.result = PtlMDBind(ni, &(ptl_md_t){(void *)start, length, options, eq, ct}, &made.handle);
    return made;
}

typedef struct {
    uintptr_t start, token;
    uint64_t length, match_bits, ignore_bits, min_free;
    uint32_t ni, portal, counter, uid, options, nid, pid;
    int matching, searching, choice; /* choice is a list, or a kind of search */
} weft_entry;

static inline weft_made weft_go_append(weft_entry e)
{
    const ptl_le_t le = {(void *)e.start, e.length, e.counter, e.uid, e.options};
    const ptl_me_t me = {le.start,     e.length,      e.counter,
                         e.uid,        e.options,     weft_go_process(e.nid, e.pid),
                         e.match_bits, e.ignore_bits, e.min_free};
    void *token = (void *)e.token;
    weft_made made = {0};
    if (e.searching)
        made.result = e.matching ? PtlMESearch(e.ni, e.portal, &me, e.choice, token)
                                 : PtlLESearch(e.ni, e.portal, &le, e.choice, token);
    else
        made.result = e.matching ? PtlMEAppend(e.ni, e.portal, &me, e.choice, token, &made.handle)
                                 : PtlLEAppend(e.ni, e.portal, &le, e.choice, token, &made.handle);
    return made;
}

enum { WEFT_GO_PUT, WEFT_GO_GET, WEFT_GO_ATOMIC, WEFT_GO_FETCH, WEFT_GO_SWAP };

typedef struct {
    uint64_t offset, into_offset, length, match_bits, remote_offset, header, threshold, operand[2];
    uintptr_t token;
    uint32_t md, into, nid, pid, portal, trigger;
    uint8_t verb, ack, operation, datatype;
} weft_operation;

static inline int weft_go_start(weft_operation o)
{
#define WEFT_START(name, ...)                                                                                \
    (o.trigger == PTL_CT_NONE ? Ptl##name(__VA_ARGS__)                                                       \
                              : PtlTriggered##name(__VA_ARGS__, o.trigger, o.threshold))
#define WEFT_TO weft_go_process(o.nid, o.pid), o.portal, o.match_bits, o.remote_offset, (void *)o.token
    switch (o.verb) {
    case WEFT_GO_PUT:
        return WEFT_START(Put, o.md, o.offset, o.length, o.ack, WEFT_TO, o.header);
    case WEFT_GO_GET:
        return WEFT_START(Get, o.md, o.offset, o.length, WEFT_TO);
    case WEFT_GO_ATOMIC:
        return WEFT_START(Atomic, o.md, o.offset, o.length, o.ack, WEFT_TO, o.header, o.operation,
                          o.datatype);
    case WEFT_GO_FETCH:
        return WEFT_START(FetchAtomic, o.into, o.into_offset, o.md, o.offset, o.length, WEFT_TO, o.header,
                          o.operation, o.datatype);
    default:
        return WEFT_START(Swap, o.into, o.into_offset, o.md, o.offset, o.length, WEFT_TO, o.header, o.operand,
                          o.operation, o.datatype);
    }
}

typedef struct {
    unsigned char *data; /* null unless it has bytes */
    uint64_t token, header, match_bits, requested, length, remote_offset;
    uint32_t nid, pid, uid, portal;
    int result;
    uint8_t kind, list, failure, operation;
} weft_event;

static inline weft_event weft_go_next(ptl_handle_eq_t eq)
{
    ptl_event_t e = {0};
    int result = PtlEQGet(eq, &e);
    return (weft_event){e.mlength ? e.start : 0,
                        (uintptr_t)e.user_ptr,
                        e.hdr_data,
                        e.match_bits,
                        e.rlength,
                        e.mlength,
                        e.remote_offset,
                        e.initiator.phys.nid,
                        e.initiator.phys.pid,
                        e.uid,
                        e.pt_index,
                        result,
                        e.type,
                        e.ptl_list,
                        e.ni_fail_type,
                        e.atomic_operation};
}

#endif
