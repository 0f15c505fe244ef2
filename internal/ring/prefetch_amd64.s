#include "textflag.h"

// func claim(lines *byte, n int)
TEXT ·claim(SB), NOSPLIT, $0-16
	MOVQ lines+0(FP), AX
	MOVQ n+8(FP), BX

next:
	// PREFETCHW (AX), which the assembler does not know. Processors that lack it
	// take it as no operation.
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08
	ADDQ $64, AX
	SUBQ $64, BX
	JGT  next
	RET
