/* Part of template.h: MPI-IO. A view's unit is the byte, and its representation the native one. */

static weft_result call_file_open(weft_handle comm, const char *name, int mode, weft_handle info)
{
#define X(name, parameters) TRY(MPI_##name ? 0 : WEFT_ENOFILES);
    ABI_FILE_FUNCTIONS(X)
#undef X
    int access = !(mode & WEFT_WRITE) ? MPI_MODE_RDONLY : mode & WEFT_READ ? MPI_MODE_RDWR : MPI_MODE_WRONLY;
    access |= (mode & WEFT_CREATE_FILE ? MPI_MODE_CREATE : 0) | (mode & WEFT_EXCLUSIVE ? MPI_MODE_EXCL : 0);
    access |= mode & WEFT_APPEND_FILE ? MPI_MODE_APPEND : 0;
    File file;
    struct weft_signals signals; /* the first file opens components */
    weft_signals_save(&signals);
    int err = MPI_File_open(in(comm), name, access, info_or_null(info), &file);
    weft_signals_restore(&signals);
    TRY(err);
    TRY(MPI_File_set_errhandler(file, MPI_ERRORS_RETURN));
    return (weft_result){.handle = (weft_handle)file};
}

static weft_result call_file_close(weft_handle handle)
{
    File file = (File)handle;
    return plain(MPI_File_close(&file));
}

static weft_result call_file_info(weft_handle file)
{
    Info info;
    return made(MPI_File_get_info((File)file, &info), &info);
}

static weft_result call_file_size(weft_handle file)
{
    Offset bytes;
    TRY(MPI_File_get_size((File)file, &bytes));
    return (weft_result){.value = bytes};
}

static weft_result call_file_resize(weft_handle file, int64_t bytes)
{
    return plain(MPI_File_set_size((File)file, bytes));
}

static weft_result call_file_preallocate(weft_handle file, int64_t bytes)
{
    return plain(MPI_File_preallocate((File)file, bytes));
}

static weft_result call_file_delete(const char *name)
{
    TRY(MPI_File_delete ? 0 : WEFT_ENOFILES);
    struct weft_signals signals; /* it may open components too */
    weft_signals_save(&signals);
    int err = MPI_File_delete(name, MPI_INFO_NULL);
    weft_signals_restore(&signals);
    return plain(err);
}

static weft_result call_file_set_atomic(weft_handle file, int atomic)
{
    return plain(MPI_File_set_atomicity((File)file, atomic));
}

static weft_result call_file_seek(weft_handle file, int64_t offset, int whence)
{
    int from = whence == SEEK_SET ? MPI_SEEK_SET : whence == SEEK_CUR ? MPI_SEEK_CUR : MPI_SEEK_END;
    return plain(MPI_File_seek_shared((File)file, offset, from));
}

static weft_result call_file_position(weft_handle file)
{
    Offset bytes;
    TRY(MPI_File_get_position_shared((File)file, &bytes));
    return (weft_result){.value = bytes};
}

static weft_result call_file_sync(weft_handle file)
{
    return plain(MPI_File_sync((File)file));
}

static weft_result call_file_set_view(weft_handle file, int64_t start, weft_handle type)
{
    return plain(
        MPI_File_set_view((File)file, start, MPI_BYTE, type ? in(type) : MPI_BYTE, "native", MPI_INFO_NULL));
}

static int file_write(File file, int form, Offset offset, const char *buf, const Span *span, Status *status)
{
    if (form == WEFT_AT || form == WEFT_AT_ALL)
        return (form == WEFT_AT ? MPI_File_write_at : MPI_File_write_at_all)(file, offset, buf, span->count,
                                                                             span->type, status);
    return (form == WEFT_AT_SHARED ? MPI_File_write_shared : MPI_File_write_ordered)(file, buf, span->count,
                                                                                     span->type, status);
}

static int file_read(File file, int form, Offset offset, char *buf, const Span *span, Status *status)
{
    if (form == WEFT_AT || form == WEFT_AT_ALL)
        return (form == WEFT_AT ? MPI_File_read_at : MPI_File_read_at_all)(file, offset, buf, span->count,
                                                                           span->type, status);
    return (form == WEFT_AT_SHARED ? MPI_File_read_shared : MPI_File_read_ordered)(file, buf, span->count,
                                                                                   span->type, status);
}

static weft_result call_file_access(weft_handle handle, int write, int form, int64_t offset, char *buf,
                                    int64_t count, weft_handle type)
{
    File file = (File)handle;
    Span span;
    Status status = {0};
    TRY(span_open(&span, count, type));
    errno = 0;
    int err = write ? file_write(file, form, offset, buf, &span, &status)
                    : file_read(file, form, offset, buf, &span, &status);
    int cause = errno;
    weft_result result = span_close(&span, err) ? plain(err) : envelope(&status, 1);
    result.tag = cause;
    return result;
}
