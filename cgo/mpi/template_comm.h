/* Part of template.h: communicators and groups. The caller frees each handle that a call returns. */

static weft_result call_comm_shape(weft_handle comm)
{
    int rank, size;
    TRY(MPI_Comm_rank(in(comm), &rank));
    TRY(MPI_Comm_size(in(comm), &size));
    return (weft_result){.source = rank, .value = size};
}

static weft_result call_comm_members(weft_handle comm, int *ranks)
{
    int size;
    Group group, world;
    TRY(MPI_Comm_size(in(comm), &size));
    TRY(MPI_Comm_group(in(comm), &group));
    TRY(MPI_Comm_group(MPI_COMM_WORLD, &world));
    int *all = malloc(size * sizeof *all);
    for (int rank = 0; all && rank < size; rank++)
        all[rank] = rank;
    int err = all ? MPI_Group_translate_ranks(group, size, all, world, ranks) : WEFT_ENOMEM;
    free(all);
    TRY(MPI_Group_free(&group));
    TRY(MPI_Group_free(&world));
    return plain(err);
}

static weft_result made_comm(int err, const Comm *comm)
{
    if (err || *comm == MPI_COMM_NULL)
        return plain(err);
    return made(MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN), comm);
}

static weft_result call_comm_dup(weft_handle comm)
{
    Comm copy;
    return made_comm(MPI_Comm_dup(in(comm), &copy), &copy);
}

static weft_result call_comm_split(weft_handle comm, int color, int key)
{
    Comm part;
    return made_comm(MPI_Comm_split(in(comm), color < 0 ? MPI_UNDEFINED : color, key, &part), &part);
}

static weft_result call_comm_split_host(weft_handle comm)
{
    Comm part;
    return made_comm(MPI_Comm_split_type(in(comm), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &part), &part);
}

static weft_result call_comm_create(weft_handle comm, weft_handle group)
{
    Comm part;
    return made_comm(MPI_Comm_create(in(comm), in(group), &part), &part);
}

static weft_result call_comm_free(weft_handle handle)
{
    Comm comm = in(handle);
    return plain(MPI_Comm_free(&comm));
}

static weft_result call_comm_group(weft_handle comm)
{
    Group group;
    return made(MPI_Comm_group(in(comm), &group), &group);
}

static weft_result call_group_include(weft_handle group, const int *ranks, int n)
{
    Group some = MPI_GROUP_EMPTY;
    return made(n ? MPI_Group_incl(in(group), n, ranks, &some) : 0, &some);
}

static weft_result call_group_free(weft_handle handle)
{
    Group group = in(handle);
    return plain(group == MPI_GROUP_EMPTY ? 0 : MPI_Group_free(&group));
}
