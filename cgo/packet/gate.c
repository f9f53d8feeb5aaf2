/* The slow paths of gate.h. They own no memory. */
#include "gate.h"
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BORROWED = 1,
    FENCED = 2, /* the kernel has no membarrier, so the caller fences each time that it enters */
    MAX_YIELDS = 16
};

static long membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0);
}

void weft_gate_share(Gate *gate)
{
    long commands = membarrier(MEMBARRIER_CMD_QUERY);
    if (commands < 0 || !(commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED))
        gate->flags = FENCED;
}

/* Registering takes milliseconds, so it is put off until a barrier is refused for want of it. */
static int fence_all_threads(void)
{
    return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0 ||
           (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 &&
            membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0);
}

int weft_gate_borrow(Gate *gate)
{
    if (__atomic_fetch_or(&gate->flags, BORROWED, __ATOMIC_SEQ_CST) & FENCED || fence_all_threads()) {
        for (int i = 0; i < MAX_YIELDS; i++) {
            if (__atomic_load_n(&gate->depth, __ATOMIC_SEQ_CST) == 0)
                return 1;
            sched_yield();
        }
    }
    weft_gate_return(gate);
    return 0;
}

void weft_gate_return(Gate *gate)
{
    __atomic_fetch_and(&gate->flags, ~BORROWED, __ATOMIC_RELEASE);
}

void weft_gate_wait(Gate *gate)
{
    for (;;) {
        __atomic_store_n(&gate->depth, 1, __ATOMIC_SEQ_CST);
        if (!(__atomic_load_n(&gate->flags, __ATOMIC_SEQ_CST) & BORROWED))
            return;
        __atomic_store_n(&gate->depth, 0, __ATOMIC_RELEASE);
        while (__atomic_load_n(&gate->flags, __ATOMIC_RELAXED) & BORROWED)
            sched_yield();
    }
}
