/* Part of template.h: datatypes and reduction operations. */

/* Makes a committed datatype of count units: whole blocks of 2^30, and then the rest. */
static int contiguous(int64_t count, Type unit, Type *type)
{
    enum { BLOCK = 1 << 30 };
    int err;
    if (count <= INT_MAX)
        return (err = MPI_Type_contiguous((int)count, unit, type)) ? err : MPI_Type_commit(type);

    Aint bound, extent;
    Type parts[2] = {unit, unit};
    if ((err = MPI_Type_get_extent(unit, &bound, &extent)) || (err = MPI_Type_contiguous(BLOCK, unit, parts)))
        return err;
    int lengths[2] = {(int)(count / BLOCK), (int)(count % BLOCK)};
    Aint offsets[2] = {0, (count - lengths[1]) * extent};
    err = MPI_Type_create_struct(lengths[1] ? 2 : 1, lengths, offsets, parts, type);
    MPI_Type_free(parts);
    return err ? err : MPI_Type_commit(type);
}

/* A count and datatype that fit MPI's int arguments. Open MPI has no functions that take larger ones. */
typedef struct {
    int count;
    Type type;
    int temporary;
} Span;

static inline int span_open(Span *span, int64_t count, weft_handle type)
{
    if (count <= INT_MAX) {
        *span = (Span){(int)count, in(type), 0};
        return 0;
    }
    *span = (Span){.count = 1, .temporary = 1};
    return contiguous(count, in(type), &span->type);
}

/* Passes err on. An operation in progress keeps its datatype alive. */
static inline int span_close(Span *span, int err)
{
    if (span->temporary)
        MPI_Type_free(&span->type);
    return err;
}

static int spaced(int64_t count, Aint stride, Type inner, Type *type)
{
    Aint bound, extent;
    int err = MPI_Type_get_extent(inner, &bound, &extent);
    if (err)
        return err;
    return extent == stride ? MPI_Type_contiguous((int)count, inner, type)
                            : MPI_Type_create_hvector((int)count, 1, stride, inner, type);
}

/* Makes one repeat of call_type_new. If it has groups, those are the whole ones and then the short one. */
static int repeated(const int64_t *repeat, Type inner, Type *type)
{
    int64_t count = repeat[0], stride = repeat[1], group = repeat[2], period = group * stride + repeat[3];
    if (!group)
        return spaced(count, stride, inner, type);
    Type one, parts[2];
    int err = spaced(group, stride, inner, &one);
    if (err)
        return err;
    err = spaced(count / group, period, one, &parts[0]);
    MPI_Type_free(&one);
    if (err)
        return err;
    if (!(err = spaced(count % group, stride, inner, &parts[1]))) {
        err = MPI_Type_create_struct(2, (int[]){1, 1}, (Aint[]){0, count / group * period}, parts, type);
        MPI_Type_free(&parts[1]);
    }
    MPI_Type_free(&parts[0]);
    return err;
}

/* Replaces the variable type with what a call makes of it under the name inner. */
#define WRAP(call)                                                                                           \
    do {                                                                                                     \
        Type inner = type;                                                                                   \
        int err = (call);                                                                                    \
        MPI_Type_free(&inner);                                                                               \
        TRY(err);                                                                                            \
    } while (0)

static weft_result committed(Type type, int64_t extent)
{
    if (extent)
        WRAP(MPI_Type_create_resized(inner, 0, extent, &type));
    return made(MPI_Type_commit(&type), &type);
}

static weft_result call_type_new(int64_t count, weft_handle unit, const int64_t *repeats, int n,
                                 int64_t extent)
{
    Type type;
    TRY(contiguous(count, in(unit), &type));
    for (int i = 0; i < n; i++)
        WRAP(repeated(repeats + 4 * i, inner, &type));
    return committed(type, extent);
}

static weft_result call_type_listed(weft_handle handle, const int64_t *starts, const int *lengths, int n,
                                    int64_t extent)
{
    Type type = in(handle);
    WRAP(MPI_Type_create_hindexed(n, lengths, starts, inner, &type));
    return committed(type, extent);
}

#undef WRAP

static weft_result call_type_guarded(int64_t count, weft_handle unit, int64_t spare)
{
    Span span;
    Type type;
    TRY(span_open(&span, count, unit));
    int err = MPI_Type_create_struct(2, (int[]){span.count, 1}, (Aint[]){0, spare},
                                     (Type[]){span.type, MPI_BYTE}, &type);
    return made(span_close(&span, err) ? err : MPI_Type_commit(&type), &type);
}

static weft_result call_type_free(weft_handle handle)
{
    Type type = in(handle);
    return plain(MPI_Type_free(&type));
}

static weft_reduce_fn *reduce_in_go;

static void reduce(void *src, void *dst, int *count, Type *type)
{
    __atomic_load_n(&reduce_in_go, __ATOMIC_RELAXED)(src, dst, *count, (weft_handle)*type);
}

static weft_result call_op_new(weft_reduce_fn *fn, int commutes)
{
    Op op;
    __atomic_store_n(&reduce_in_go, fn, __ATOMIC_RELAXED);
    return made(MPI_Op_create(reduce, commutes, &op), &op);
}

static weft_result call_op_free(weft_handle handle)
{
    Op op = in(handle);
    return plain(MPI_Op_free(&op));
}
