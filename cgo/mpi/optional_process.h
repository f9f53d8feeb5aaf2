/* Part of optional.h: spawning, ports and sessions. */

/* clang-format off */
#define ABI_PROCESS_FUNCTIONS(X) \
    X(Comm_spawn_multiple, (int, char **, char ***, const int *, const Info *, int, Comm, Comm *, int *)) \
    X(Comm_get_parent, (Comm *)) \
    X(Comm_disconnect, (Comm *)) \
    X(Comm_idup, (Comm, Comm *, Request *)) \
    X(Open_port, (Info, char *)) \
    X(Close_port, (const char *)) \
    X(Comm_accept, (const char *, Info, int, Comm, Comm *)) \
    X(Comm_connect, (const char *, Info, int, Comm, Comm *)) \
    X(Publish_name, (const char *, Info, const char *)) \
    X(Unpublish_name, (const char *, Info, const char *)) \
    X(Lookup_name, (const char *, Info, char *))

#define ABI_PROCESS_FUNCTIONS_4(X) \
    X(Session_init, (Info, Errhandler, Session *)) \
    X(Session_finalize, (Session *)) \
    X(Session_get_num_psets, (Session, Info, int *)) \
    X(Session_get_nth_pset, (Session, Info, int, int *, char *)) \
    X(Group_from_session_pset, (Session, const char *, Group *)) \
    X(Comm_create_from_group, (Group, const char *, Info, Errhandler, Comm *))

#define WEFT_PROCESS_CALLS(X) \
    /* Each of the n commands has three numbers in shapes: its ranks, its words and its hints. words holds, \
     * each ending in NUL, a command's words and then its keys and values. handle: the inter-communicator. */ \
    X(spawn, (weft_handle comm, int root, int n, const int *shapes, char *words), (comm, root, n, shapes, words)) \
    /* handle: the inter-communicator to the parents, if there is one. Its error handler is as it was. */ \
    X(comm_parent, (void), ()) \
    X(comm_disconnect, (weft_handle comm), (comm)) \
    /* MPI writes the copy to cell. handle: the request. */ \
    X(comm_idup, (weft_handle comm, char *cell), (comm, cell)) \
    /* handle: the communicator in cell, whose errors now return. */ \
    X(comm_in_cell, (const char *cell), (cell)) \
    X(comm_return_errors, (weft_handle comm), (comm)) \
    /* handle: a new group. */ \
    X(comm_remote_group, (weft_handle comm), (comm)) \
    /* Fills theirs with the rank in other of each of n ranks of group, or a negative number. */ \
    X(group_translate, (weft_handle group, int n, const int *ranks, weft_handle other, int *theirs), \
      (group, n, ranks, other, theirs)) \
    X(port_open, (char *text), (text)) \
    X(port_close, (const char *port), (port)) \
    /* Accepts, or else connects. handle: the inter-communicator. */ \
    X(port_meet, (int accept, const char *port, weft_handle info, int root, weft_handle comm), \
      (accept, port, info, root, comm)) \
    /* Publishes a name, or else withdraws it. */ \
    X(name_publish, (int publish, const char *service, const char *port), (publish, service, port)) \
    X(name_lookup, (const char *service, char *text), (service, text)) \
    /* handle: a new session. The calls that follow may be made once this has succeeded. */ \
    X(session_init, (void), ()) \
    X(session_finalize, (weft_handle session), (session)) \
    /* flag: whether it has that many process sets. */ \
    X(session_set, (weft_handle session, int index, char *text), (session, index, text)) \
    /* handle: a new group. */ \
    X(session_group, (weft_handle session, const char *set), (session, set)) \
    /* handle: the new communicator. */ \
    X(comm_from_group, (weft_handle group, const char *tag), (group, tag))
/* clang-format on */
