/* Part of template.h: communicators and groups. The caller frees each handle that a call returns. */

static weft_result call_comm_shape(weft_handle comm)
{
    int rank, size, inter, remote = 0;
    TRY(MPI_Comm_rank(in(comm), &rank));
    TRY(MPI_Comm_size(in(comm), &size));
    TRY(MPI_Comm_test_inter(in(comm), &inter));
    if (inter)
        TRY(MPI_Comm_remote_size(in(comm), &remote));
    return (weft_result){.source = rank, .value = size, .tag = remote};
}

static weft_result call_comm_members(weft_handle comm, int remote, int *ranks, int size)
{
    Group group, world;
    TRY((remote ? MPI_Comm_remote_group : MPI_Comm_group)(in(comm), &group));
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

static weft_result call_comm_compare(weft_handle a, weft_handle b)
{
    int result;
    TRY(MPI_Comm_compare(in(a), in(b), &result));
    return (weft_result){.value = result == MPI_IDENT       ? WEFT_IDENTICAL
                                  : result == MPI_CONGRUENT ? WEFT_CONGRUENT
                                  : result == MPI_SIMILAR   ? WEFT_SIMILAR
                                                            : WEFT_UNEQUAL};
}

static weft_result call_comm_name(weft_handle comm, char *text)
{
    int length;
    return plain(MPI_Comm_get_name(in(comm), text, &length));
}

static weft_result call_comm_set_name(weft_handle comm, const char *name)
{
    return plain(MPI_Comm_set_name(in(comm), name));
}

static weft_result call_comm_info(weft_handle comm)
{
    Info info;
    return made(MPI_Comm_get_info(in(comm), &info), &info);
}

static weft_result call_comm_set_info(weft_handle comm, weft_handle info)
{
    return plain(MPI_Comm_set_info(in(comm), in(info)));
}

/* Refuses what can be seen to be no communicator, on which the library would end the job. */
static weft_result call_comm_import(weft_handle value, int fortran)
{
    Comm comm = fortran && comm_from_int ? comm_from_int((int)value) : in(value);
    if (comm == MPI_COMM_NULL)
        return plain(0);
    uintptr_t bits = (uintptr_t)comm;
    int predefined = comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF;
    /* Bits 26 to 29 of an MPICH handle give its kind. Pointers do not point into the first page. */
    int plausible = ABI_PICK((bits >> 26 & 15) == 1 && (uint32_t)bits >> 31, bits >= 4096, bits >= 4096);
    return made(predefined || plausible ? 0 : WEFT_EHANDLE, &comm);
}

static weft_result call_comm_fortran(weft_handle comm)
{
    return (weft_result){.value = comm_to_int ? comm_to_int(in(comm)) : (int)comm};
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

static weft_result call_comm_create(weft_handle comm, weft_handle group, int tag)
{
    Comm part;
    if (tag == WEFT_ANY)
        return made_comm(MPI_Comm_create(in(comm), in(group), &part), &part);
    return made_comm(MPI_Comm_create_group(in(comm), in(group), tag, &part), &part);
}

static weft_result call_intercomm_create(weft_handle local, int leader, weft_handle bridge, int remote_leader,
                                         int tag)
{
    Comm inter, peer = bridge ? in(bridge) : MPI_COMM_NULL;
    return made_comm(MPI_Intercomm_create(in(local), leader, peer, remote_leader, tag, &inter), &inter);
}

static weft_result call_intercomm_merge(weft_handle comm, int high)
{
    Comm merged;
    return made_comm(MPI_Intercomm_merge(in(comm), high, &merged), &merged);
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
