/* Tells a GPU's memory from the host's. It loads no driver: whoever has device memory has done that. */
#ifndef WEFT_DEVICE_H
#define WEFT_DEVICE_H

#include <stdint.h>

enum { WEFT_HOST, WEFT_CUDA, WEFT_ROCM };

/* Whose memory lies at an address. What the CPU can use too, as managed memory, counts as the host's. */
int weft_memory_kind(uintptr_t address);

#endif
