/* Part of template.h: info objects, which hold hints. The caller frees each one that a call returns. */

static inline Info info_or_null(weft_handle info)
{
    return info ? in(info) : MPI_INFO_NULL;
}

static weft_result call_info_new(void)
{
    Info info;
    TRY(MPI_Info_create(&info));
    return (weft_result){
        .handle = (weft_handle)info, .source = MPI_MAX_INFO_KEY - 1, .tag = MPI_MAX_INFO_VAL - 1};
}

static weft_result call_info_set(weft_handle info, const char *key, const char *value)
{
    return plain(MPI_Info_set(in(info), key, value));
}

static weft_result call_info_entry(weft_handle info, int index, char *key, char *value)
{
    int keys, found;
    TRY(MPI_Info_get_nkeys(in(info), &keys));
    if (index >= keys)
        return plain(0);
    TRY(MPI_Info_get_nthkey(in(info), index, key));
    TRY(MPI_Info_get(in(info), key, MPI_MAX_INFO_VAL, value, &found));
    return (weft_result){.flag = 1};
}

static weft_result call_info_free(weft_handle handle)
{
    Info info = in(handle);
    return plain(MPI_Info_free(&info));
}
