/* Part of optional.h: MPI-IO, which a library may have been built without. */

/* A part of a file's mode, beside those in weft_mpi.h. */
enum { WEFT_APPEND_FILE = 16 };

/* Where an access goes, and who takes part. */
enum { WEFT_AT, WEFT_AT_ALL, WEFT_AT_SHARED, WEFT_AT_ORDERED };

/* clang-format off */
#define ABI_FILE_FUNCTIONS(X) \
    X(File_open, (Comm, const char *, int, Info, File *)) \
    X(File_close, (File *)) \
    X(File_set_errhandler, (File, Errhandler)) \
    X(File_get_info, (File, Info *)) \
    X(File_get_size, (File, Offset *)) \
    X(File_set_size, (File, Offset)) \
    X(File_preallocate, (File, Offset)) \
    X(File_delete, (const char *, Info)) \
    X(File_set_atomicity, (File, int)) \
    X(File_seek_shared, (File, Offset, int)) \
    X(File_get_position_shared, (File, Offset *)) \
    X(File_read_shared, (File, ABI_RECV, Status *)) \
    X(File_read_ordered, (File, ABI_RECV, Status *)) \
    X(File_write_shared, (File, ABI_SEND, Status *)) \
    X(File_write_ordered, (File, ABI_SEND, Status *)) \
    X(File_sync, (File)) \
    X(File_set_view, (File, Offset, Type, Type, const char *, Info)) \
    X(File_read_at, (File, Offset, ABI_RECV, Status *)) \
    X(File_read_at_all, (File, Offset, ABI_RECV, Status *)) \
    X(File_write_at, (File, Offset, ABI_SEND, Status *)) \
    X(File_write_at_all, (File, Offset, ABI_SEND, Status *))

#define WEFT_FILE_CALLS(X) \
    /* handle: the file, whose errors return. */ \
    X(file_open, (weft_handle comm, const char *name, int mode, weft_handle info), (comm, name, mode, info)) \
    X(file_close, (weft_handle file), (file)) \
    /* handle: a new info. */ \
    X(file_info, (weft_handle file), (file)) \
    /* value: its length. */ \
    X(file_size, (weft_handle file), (file)) \
    X(file_resize, (weft_handle file, int64_t bytes), (file, bytes)) \
    X(file_preallocate, (weft_handle file, int64_t bytes), (file, bytes)) \
    X(file_delete, (const char *name), (name)) \
    X(file_set_atomic, (weft_handle file, int atomic), (file, atomic)) \
    /* whence is that of lseek. */ \
    X(file_seek, (weft_handle file, int64_t offset, int whence), (file, offset, whence)) \
    /* value: the shared pointer. */ \
    X(file_position, (weft_handle file), (file)) \
    X(file_sync, (weft_handle file), (file)) \
    X(file_set_view, (weft_handle file, int64_t start, weft_handle type), (file, start, type)) \
    /* The offset counts bytes of the view. value: how many bytes the library says that it moved. \
     * tag: the errno that the call has left, even if it has failed. */ \
    X(file_access, (weft_handle file, int write, int form, int64_t offset, char *buf, int64_t count, \
                    weft_handle type), \
      (file, write, form, offset, buf, count, type))
/* clang-format on */
