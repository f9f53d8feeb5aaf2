/* Part of template.h: starting and ending MPI, and what the library says about itself. */

static weft_result call_predefined(const char *name)
{
#define X(constant, mpich, openmpi, standard)                                                                \
    if (strcmp(name, #constant) == 0)                                                                        \
        return made(0, &MPI_##constant);
    ABI_HANDLES(X)
#undef X
    return plain(0);
}

static weft_result call_version(char *text)
{
    int length;
    weft_result result = {.value = sizeof(abi_handle)};
    TRY(MPI_Get_version(&result.source, &result.tag));
    TRY(MPI_Get_library_version(text, &length));
    return result;
}

static weft_result call_processor_name(char *text)
{
    int length;
    return plain(MPI_Get_processor_name(text, &length));
}

/* Whether an error class says that a rank has died, or that a communicator has been revoked. */
static int disrupted(int class)
{
    return WEFT_ABI == WEFT_ABI_OPENMPI && class >= ABI_ERR_PROC_FAILED && class <= ABI_ERR_REVOKED;
}

static weft_result call_error_text(int code, char *text)
{
    int class, length;
    TRY(MPI_Error_class(code, &class));
    TRY(MPI_Error_string(code, text, &length));
#define X(name, mpich, openmpi, standard)                                                                    \
    if (class == MPI_##name)                                                                                 \
        return (weft_result){.base = "MPI_" #name};
    ABI_ERROR_CLASSES(X)
#undef X
    if (disrupted(class))
        return (weft_result){.base = class == ABI_ERR_REVOKED ? "MPI_ERR_REVOKED" : "MPI_ERR_PROC_FAILED"};
    return (weft_result){.base = "MPI_ERR_UNKNOWN"};
}

static weft_result call_phase(void)
{
    int started, ended;
    TRY(MPI_Initialized(&started));
    TRY(MPI_Finalized(&ended));
    return (weft_result){.value = ended ? WEFT_FINALIZED : started ? WEFT_RUNNING : WEFT_FRESH};
}

static weft_result call_init(void)
{
    int granted;
    struct weft_signals signals;
    weft_signals_save(&signals);
    int err = MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &granted);
    weft_signals_restore(&signals);
    TRY(err);
    TRY(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    return plain(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
}

static weft_result call_thread_level(void)
{
    int level;
    TRY(MPI_Query_thread(&level));
    return (weft_result){.value = level == MPI_THREAD_MULTIPLE     ? WEFT_MULTIPLE
                                  : level == MPI_THREAD_SERIALIZED ? WEFT_SERIALIZED
                                  : level == MPI_THREAD_FUNNELED   ? WEFT_FUNNELED
                                                                   : WEFT_SINGLE};
}

static int on_main_thread(void)
{
    int yes;
    return MPI_Is_thread_main(&yes) == 0 && yes;
}

static int copy_nothing(Comm comm, int key, void *state, void *from, void *to, int *copied)
{
    (void)comm, (void)key, (void)state, (void)from, (void)to;
    *copied = 0;
    return 0;
}

static int finalizing(Comm comm, int key, void *notify, void *state)
{
    (void)comm, (void)key, (void)state;
    ((weft_notify_fn *)notify)();
    return 0;
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, while all of MPI still works. */
static weft_result call_on_finalize(weft_notify_fn *notify)
{
    int key;
    TRY(MPI_Comm_create_keyval(copy_nothing, finalizing, &key, NULL));
    TRY(MPI_Comm_set_attr(MPI_COMM_SELF, key, (void *)notify));
    return plain(MPI_Comm_free_keyval(&key));
}

static weft_result call_finalize(void)
{
    struct weft_signals signals;
    weft_signals_save(&signals);
    int err = MPI_Finalize();
    if (!err)
        weft_mpi_run_exit_handlers();
    weft_signals_restore(&signals);
    return plain(err);
}

static weft_result call_abort(int code)
{
    fflush(NULL); /* for preloaded tools */
    return plain(MPI_Abort(MPI_COMM_WORLD, code));
}

static weft_result call_devices(void)
{
    int (*rocm)(void) = MPI_Query_rocm_support ? MPI_Query_rocm_support : MPI_Query_hip_support;
    return (weft_result){.source = MPI_Query_cuda_support && MPI_Query_cuda_support(), .tag = rocm && rocm()};
}

static weft_result call_max_tag(void)
{
    int *bound, found;
    TRY(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found));
    return (weft_result){.value = found ? *bound : 32767};
}
