/* Part of template.h: surviving the death of a rank. */

/* MPICH has some of the functions, but its jobs do not outlive a rank. */
static weft_result call_tolerant(void)
{
    int *on, found = 0;
    if (WEFT_ABI == WEFT_ABI_OPENMPI && MPI_Comm_get_failed)
        TRY(MPI_Comm_get_attr(MPI_COMM_WORLD, ABI_FT, &on, &found));
    if (found && *on && !outlives_ranks)
        outlives_ranks = 1;
    return (weft_result){.flag = outlives_ranks};
}

static weft_result call_comm_revoke(weft_handle comm)
{
    return plain(MPI_Comm_revoke(in(comm)));
}

static weft_result call_comm_shrink(weft_handle comm)
{
    Comm survivors;
    return made_comm(MPI_Comm_shrink(in(comm), &survivors), &survivors);
}

static weft_result call_comm_agree(weft_handle comm, int *flags)
{
    Request request;
    return made(MPI_Comm_iagree(in(comm), flags, &request), &request);
}

static weft_result call_comm_failed(weft_handle comm, int acknowledge, int *ranks, int n)
{
    Group dead, peers;
    int count = 0, inter, acknowledged;
    TRY(MPI_Comm_test_inter(in(comm), &inter));
    /* Of an inter-communicator, Open MPI would list only the local group's. */
    TRY(MPI_Comm_get_failed(inter ? MPI_COMM_WORLD : in(comm), &dead));
    int err = MPI_Group_size(dead, &count);
    if (!err && count && n && !(err = (inter ? MPI_Comm_remote_group : MPI_Comm_group)(in(comm), &peers))) {
        for (int i = 0; i < count && i < n && !err; i++)
            err = MPI_Group_translate_ranks(dead, 1, &i, peers, &ranks[i]);
        MPI_Group_free(&peers);
    }
    if (!err && count && acknowledge)
        err = MPI_Comm_ack_failed(in(comm), count, &acknowledged);
    call_group_free((weft_handle)dead);
    return (weft_result){.err = err, .value = count};
}
