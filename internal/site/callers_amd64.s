#include "go_asm.h"
#include "textflag.h"

// The walk ends where the chain leaves the goroutine's stack, as it does where C has called Go. The runtime keeps the
// bounds of that stack in the first two words of g, where runtime/cgo relies on them too.

// func callers(stack *[depth]uintptr) int
TEXT ·callers(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ stack+0(FP), DI
	MOVQ (TLS), CX
	MOVQ 8(CX), DX
	SUBQ $16, DX
	MOVQ BP, SI
	XORQ AX, AX

next:
	CMPQ SI, SP
	JB   done
	CMPQ SI, DX
	JA   done
	MOVQ 8(SI), BX
	MOVQ BX, (DI)(AX*8)
	MOVQ (SI), SI
	INCQ AX
	CMPQ AX, $const_depth
	JB   next

done:
	MOVQ AX, ret+8(FP)
	RET
