/* Part of template.h: spawning, ports and sessions. */

static char *next_word(char **words)
{
    char *word = *words;
    *words += strlen(word) + 1;
    return word;
}

static weft_result call_spawn(weft_handle comm, int root, int n, const int *shapes, char *words)
{
    NEED(Comm_spawn_multiple);
    size_t total = 1;
    for (int i = 0; i < n; i++)
        total += shapes[3 * i + 1];
    /* A command's list of arguments has a null in the place of its first word, the program. */
    char **programs = calloc(n + total, sizeof *programs), ***lists = calloc(n + 1, sizeof *lists);
    int *counts = calloc(n + 1, sizeof *counts), infos_made = 0;
    Info *infos = calloc(n + 1, sizeof *infos);
    int err = programs && lists && counts && infos ? 0 : WEFT_ENOMEM;
    for (int i = 0, used = n; i < n && !err; i++, shapes += 3) {
        counts[i] = shapes[0];
        programs[i] = next_word(&words);
        lists[i] = programs + used;
        for (int j = 0; j < shapes[1] - 1; j++)
            lists[i][j] = next_word(&words);
        used += shapes[1];
        if (!(err = MPI_Info_create(&infos[i])))
            infos_made++;
        for (int j = 0; j < shapes[2] && !err; j++) {
            const char *key = next_word(&words);
            err = MPI_Info_set(infos[i], key, next_word(&words));
        }
    }
    Comm inter;
    if (!err) {
        struct weft_signals signals; /* without a launcher, the library starts one */
        weft_signals_save(&signals);
        err = MPI_Comm_spawn_multiple(n, programs, lists, counts, infos, root, in(comm), &inter, NULL);
        weft_signals_restore(&signals);
    }
    while (infos_made > 0)
        MPI_Info_free(&infos[--infos_made]);
    free(programs), free(lists), free(counts), free(infos);
    return made_comm(err, &inter);
}

static weft_result call_comm_parent(void)
{
    Comm parent = MPI_COMM_NULL;
    TRY(MPI_Comm_get_parent ? MPI_Comm_get_parent(&parent) : 0);
    return parent == MPI_COMM_NULL ? plain(0) : made(0, &parent);
}

static weft_result call_comm_disconnect(weft_handle handle)
{
    NEED(Comm_disconnect);
    Comm comm = in(handle);
    return plain(MPI_Comm_disconnect(&comm));
}

static weft_result call_comm_idup(weft_handle comm, char *cell)
{
    NEED(Comm_idup);
    Request request;
    return made(MPI_Comm_idup(in(comm), (Comm *)cell, &request), &request);
}

static weft_result call_comm_in_cell(const char *cell)
{
    return made_comm(0, (const Comm *)cell);
}

static weft_result call_comm_return_errors(weft_handle comm)
{
    return plain(MPI_Comm_set_errhandler(in(comm), MPI_ERRORS_RETURN));
}

static weft_result call_comm_remote_group(weft_handle comm)
{
    Group group;
    return made(MPI_Comm_remote_group(in(comm), &group), &group);
}

static weft_result call_group_translate(weft_handle group, int n, const int *ranks, weft_handle other,
                                        int *theirs)
{
    return plain(MPI_Group_translate_ranks(in(group), n, ranks, in(other), theirs));
}

static weft_result call_port_open(char *text)
{
    NEED(Open_port);
    return plain(MPI_Open_port(MPI_INFO_NULL, text));
}

static weft_result call_port_close(const char *port)
{
    NEED(Close_port);
    return plain(MPI_Close_port(port));
}

static weft_result call_port_meet(int accept, const char *port, weft_handle info, int root, weft_handle comm)
{
    NEED(Comm_accept);
    NEED(Comm_connect);
    Comm inter;
    return made_comm(
        (accept ? MPI_Comm_accept : MPI_Comm_connect)(port, info_or_null(info), root, in(comm), &inter),
        &inter);
}

static weft_result call_name_publish(int publish, const char *service, const char *port)
{
    NEED(Publish_name);
    NEED(Unpublish_name);
    return plain((publish ? MPI_Publish_name : MPI_Unpublish_name)(service, MPI_INFO_NULL, port));
}

static weft_result call_name_lookup(const char *service, char *text)
{
    NEED(Lookup_name);
    return plain(MPI_Lookup_name(service, MPI_INFO_NULL, text));
}

static weft_result call_session_init(void)
{
    NEED(Session_init);
    Info info;
    Session session;
    TRY(MPI_Info_create(&info));
    int err = MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
    if (!err)
        err = MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
    MPI_Info_free(&info);
    return made(err, &session);
}

static weft_result call_session_finalize(weft_handle handle)
{
    Session session = in(handle);
    return plain(MPI_Session_finalize(&session));
}

static weft_result call_session_set(weft_handle session, int index, char *text)
{
    int sets, length = 0;
    TRY(MPI_Session_get_num_psets(in(session), MPI_INFO_NULL, &sets));
    if (index >= sets)
        return plain(0);
    TRY(MPI_Session_get_nth_pset(in(session), MPI_INFO_NULL, index, &length, text));
    length = length < WEFT_MAX_TEXT ? length : WEFT_MAX_TEXT;
    TRY(MPI_Session_get_nth_pset(in(session), MPI_INFO_NULL, index, &length, text));
    return (weft_result){.flag = 1};
}

static weft_result call_session_group(weft_handle session, const char *set)
{
    Group group;
    return made(MPI_Group_from_session_pset(in(session), set, &group), &group);
}

static weft_result call_comm_from_group(weft_handle group, const char *tag)
{
    Comm comm;
    return made_comm(MPI_Comm_create_from_group(in(group), tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm),
                     &comm);
}
