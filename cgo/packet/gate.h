/* A gate lets a standby thread borrow a port that otherwise belongs to one caller. It is Dekker's lock with
 * the cost all on one side: the caller only writes one word and reads another, and the borrower has the
 * kernel run a memory barrier on the caller's behalf. A gate that is all zeros is never borrowed. */
#ifndef WEFT_GATE_H
#define WEFT_GATE_H

#pragma GCC visibility push(hidden)

typedef struct {
    int depth; /* of the caller's nested holds */
    int flags; /* the borrower's */
} Gate;

/* Makes the gate ready to be borrowed. */
void weft_gate_share(Gate *);

/* Returns whether the gate has been borrowed. It fails if the caller is inside, and does not leave soon. */
int weft_gate_borrow(Gate *);
void weft_gate_return(Gate *);

/* The slow part of gate_enter. */
void weft_gate_wait(Gate *);

static inline Gate *gate_enter(Gate *gate)
{
    int depth = gate->depth;
    __atomic_store_n(&gate->depth, depth + 1, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (__builtin_expect(__atomic_load_n(&gate->flags, __ATOMIC_ACQUIRE), 0) && depth == 0)
        weft_gate_wait(gate);
    return gate;
}

static inline void gate_leave(Gate **gate)
{
    __atomic_store_n(&(*gate)->depth, (*gate)->depth - 1, __ATOMIC_RELEASE);
}

/* Keeps the borrower out until the end of the block. */
#define HOLD(gate) Gate *held __attribute__((cleanup(gate_leave), unused)) = gate_enter(gate)

#pragma GCC visibility pop

#endif
