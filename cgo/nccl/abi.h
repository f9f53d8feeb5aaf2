/* The layouts that NCCL expects of a network plugin, in versions 6 and 12 of its interface. NCCL owns the
 * structures that it passes. Results, and the other enumerations, are ints. */
#ifndef WEFT_NCCL_ABI_H
#define WEFT_NCCL_ABI_H

#include <stddef.h>
#include <stdint.h>

enum {
    NCCL_SUCCESS,
    NCCL_SYSTEM_ERROR = 2,
    NCCL_INTERNAL_ERROR,
    NCCL_INVALID_ARGUMENT,
    NCCL_INVALID_USAGE,
    NCCL_REMOTE_ERROR
};
enum { NCCL_HOST_POINTER = 1, NCCL_CUDA_POINTER = 2, NCCL_HANDLE_BYTES = 128 };
enum { NCCL_WARN = 2, NCCL_INFO, NCCL_ABOUT_NET = 16 };

typedef void Logger(int level, unsigned long subjects, const char *file, int line, const char *format, ...);

typedef struct {
    char *name, *pciPath;
    uint64_t guid;
    int ptrSupport, speed, port;
    float latency;
    int maxComms, maxRecvs;
} Properties6;

typedef struct {
    char *name, *pciPath;
    uint64_t guid;
    int ptrSupport, regIsGlobal, forceFlush, speed, port;
    float latency;
    int maxComms, maxRecvs, netDeviceType, netDeviceVersion;
    struct {
        int ndevs, devs[8];
    } vProps;
    size_t maxP2pBytes, maxCollBytes;
    int maxMultiRequestSize;
    int16_t railId, planeId;
} Properties12;

typedef struct {
    const char *name;
    int (*init)(Logger *);
    int (*devices)(int *count);
    int (*getProperties)(int device, Properties6 *);
    int (*listen)(int device, void *handle, void **listener);
    int (*connect)(int device, void *handle, void **comm);
    int (*accept)(void *listener, void **comm);
    int (*regMr)(void *comm, void *data, int size, int type, void **memory);
    void *regMrDmaBuf;
    int (*deregMr)(void *comm, void *memory);
    int (*isend)(void *comm, void *data, int size, int tag, void *memory, void **request);
    int (*irecv)(void *comm, int n, void **data, int *sizes, int *tags, void **memories, void **request);
    int (*iflush)(void *comm, int n, void **data, int *sizes, void **memories, void **request);
    int (*test)(void *request, int *done, int *sizes);
    int (*closeSend)(void *), (*closeRecv)(void *), (*closeListen)(void *);
} Plugin6;

typedef struct {
    const char *name;
    int (*init)(void **context, uint64_t communicator, void *config, Logger *, void *profiler);
    int (*devices)(int *count);
    int (*getProperties)(int device, Properties12 *);
    int (*listen)(void *context, int device, void *handle, void **listener);
    int (*connect)(void *context, int device, void *handle, void **comm, void **offload);
    int (*accept)(void *listener, void **comm, void **offload);
    int (*regMr)(void *comm, void *data, size_t size, int type, void **memory);
    void *regMrDmaBuf;
    int (*deregMr)(void *comm, void *memory);
    int (*isend)(void *comm, void *data, size_t size, int tag, void *memory, void *profile, void **request);
    int (*irecv)(void *comm, int n, void **data, size_t *sizes, int *tags, void **memories, void **profiles,
                 void **request);
    int (*iflush)(void *comm, int n, void **data, int *sizes, void **memories, void **request);
    int (*test)(void *request, int *done, int *sizes);
    int (*closeSend)(void *), (*closeRecv)(void *), (*closeListen)(void *);
    void *getDeviceMr, *irecvConsumed, *makeVDevice;
    int (*finalize)(void *context);
    void *setNetAttr;
} Plugin12;

#endif
