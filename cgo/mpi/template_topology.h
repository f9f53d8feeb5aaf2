/* Part of template.h: Cartesian and distributed-graph topologies. */

static weft_result call_dims_create(int size, int n, int *dims)
{
    return plain(MPI_Dims_create(size, n, dims));
}

static weft_result call_cart_create(weft_handle comm, int n, const int *dims, const int *periodic,
                                    int reorder)
{
    Comm grid;
    return made_comm(MPI_Cart_create(in(comm), n, dims, periodic, reorder, &grid), &grid);
}

static weft_result call_cart_sub(weft_handle comm, const int *keep)
{
    Comm part;
    return made_comm(MPI_Cart_sub(in(comm), keep, &part), &part);
}

static weft_result call_graph_create(weft_handle comm, int adjacent, int ins, const int *sources, int outs,
                                     const int *dests, const int *weights, int reorder)
{
    Comm graph;
    const int *in_weights = weights ? weights : unweighted;
    if (adjacent)
        return made_comm(MPI_Dist_graph_create_adjacent(in(comm), ins, sources, in_weights, outs, dests,
                                                        weights ? weights + ins : unweighted, MPI_INFO_NULL,
                                                        reorder, &graph),
                         &graph);
    int *degrees = malloc((ins + 1) * sizeof *degrees);
    TRY(degrees ? 0 : WEFT_ENOMEM);
    for (int i = 0; i < ins; i++)
        degrees[i] = 1;
    int err = MPI_Dist_graph_create(in(comm), ins, sources, degrees, dests, in_weights, MPI_INFO_NULL,
                                    reorder, &graph);
    free(degrees);
    return made_comm(err, &graph);
}

static weft_result call_topology(weft_handle comm)
{
    int kind, weighted;
    weft_result result = {.flag = WEFT_NO_TOPOLOGY};
    TRY(MPI_Topo_test(in(comm), &kind));
    if (kind == MPI_CART) {
        TRY(MPI_Cartdim_get(in(comm), &result.source));
        result.flag = WEFT_CARTESIAN;
        result.tag = result.source;
    } else if (kind == MPI_DIST_GRAPH) {
        TRY(MPI_Dist_graph_neighbors_count(in(comm), &result.source, &result.tag, &weighted));
        result.flag = WEFT_GRAPH;
        result.value = weighted;
    }
    return result;
}

static weft_result call_topology_lists(weft_handle comm, int kind, int m, int *first, int n, int *second,
                                       int *third)
{
    return plain(kind == WEFT_CARTESIAN
                     ? MPI_Cart_get(in(comm), m, first, second, third)
                     : MPI_Dist_graph_neighbors(in(comm), m, first, third, n, second, third + m));
}
