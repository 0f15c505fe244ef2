#include "textflag.h"

// The assembler does not know PREFETCHW offset(AX). Processors that lack it take
// it as no operation.
#define PREFETCHW(offset) BYTE $0x0f; BYTE $0x0d; BYTE $0x88; LONG $offset

// func claim(slots *[claimCount]slot)
TEXT ·claim(SB), NOSPLIT, $0-8
	MOVQ slots+0(FP), AX
	PREFETCHW(0)
	PREFETCHW(64)
	PREFETCHW(128)
	PREFETCHW(192)
	PREFETCHW(256)
	PREFETCHW(320)
	PREFETCHW(384)
	PREFETCHW(448)
	RET
