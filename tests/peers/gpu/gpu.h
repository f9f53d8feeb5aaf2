/* A stand-in for a GPU. Its addresses are mapped with no access, so the CPU faults on them. What they hold
 * lies at a fixed distance, where only the stand-ins and the test look. tests/gpu_test.go has these values
 * too. */
#include <stdint.h>

#define GPU_BASE ((uintptr_t)0x600000000000)
#define GPU_SIZE ((uintptr_t)1 << 30)
#define GPU_SHIFT ((uintptr_t)1 << 40)

static inline int on_gpu(uintptr_t address)
{
    return address - GPU_BASE < GPU_SIZE;
}
