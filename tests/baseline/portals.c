/* What port.c does, as puts that both sides count. It builds against any Portals 4 library.
 *
 *   portals SECONDS PROVIDER pingpong|stream BYTES */
#include "exchange.h"
#include <portals4.h>

static ptl_handle_md_t md;
static ptl_handle_ct_t counters[2];
static ptl_size_t begun[2];
static ptl_process_t peer;

static void finish(int receiving, long left)
{
    ptl_ct_event_t count;
    if (begun[receiving] > (ptl_size_t)left)
        require(!PtlCTWait(counters[receiving], begun[receiving] - left, &count) && !count.failure,
                "a put failed");
}

static void begin(int receiving, int slot)
{
    begun[receiving]++;
    require(receiving || !PtlPut(md, slot * bytes, bytes, PTL_NO_ACK_REQ, peer, 0, 0, slot * bytes, NULL, 0),
            "cannot put");
}

int main(int argc, char **argv)
{
    prepare(argc, argv);
    setenv("WEFT_OFI_PROVIDER", argv[2], 1);
    ptl_handle_ni_t ni;
    ptl_handle_le_t le;
    ptl_pt_index_t index;
    ptl_process_t ids[2];
    require(!PtlInit() &&
                !PtlNIInit(PTL_IFACE_DEFAULT, PTL_NI_NO_MATCHING | PTL_NI_LOGICAL, PTL_PID_ANY, NULL, NULL,
                           &ni) &&
                !PtlGetPhysId(ni, &ids[rank]),
            "cannot open an interface");
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, ids, sizeof *ids, MPI_BYTE, MPI_COMM_WORLD);
    peer.rank = 1 - rank;
    require(!PtlSetMap(ni, 2, ids) && !PtlCTAlloc(ni, &counters[0]) && !PtlCTAlloc(ni, &counters[1]) &&
                !PtlPTAlloc(ni, 0, PTL_EQ_NONE, 0, &index) &&
                !PtlMDBind(
                    ni,
                    &(ptl_md_t){buffer(0, 0), DEPTH * bytes, PTL_MD_EVENT_CT_SEND, PTL_EQ_NONE, counters[0]},
                    &md) &&
                !PtlLEAppend(ni, 0,
                             &(ptl_le_t){buffer(1, 0), DEPTH * bytes, counters[1], PTL_UID_ANY,
                                         PTL_LE_OP_PUT | PTL_LE_EVENT_CT_COMM},
                             PTL_PRIORITY_LIST, NULL, &le),
            "cannot set up");
    exchange(argv);
    MPI_Barrier(MPI_COMM_WORLD);
    PtlFini();
    return MPI_Finalize();
}
