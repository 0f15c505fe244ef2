package program

var mixedKinds = []Kind{
	Notify, Notify, Notify, Call, Call, Call, Call, Call, Put, Put, Put, Put, Put, Put, PutSignal, PutSignal,
	Get, Get, Get, Get, Get, Get, FetchAdd, FetchAdd, FetchAdd, Accumulate, Accumulate, Flush, Flush, Flush, CloseRemote, CloseRegion,
}

// DecodeMixed is Decode with active messages and accesses to regions in place of most sends and receives.
func DecodeMixed(data []byte) Program {
	p := Decode(data)
	p.Mixed, p.Network.Adapter = true, true
	if p.Network.Seed%4 != 0 { // regions use only the transfers that go on in the background
		p.Network.OneSided, p.Network.Mover = true, true
	}
	for i, op := range p.Ops {
		var b [opLen]byte
		copy(b[:], data[min(headerLen+i*opLen, len(data)):])
		if op.Kind <= Probe && b[2]%4 != 0 {
			p.Ops[i] = op.mixed(b)
		}
	}
	return p
}

// mixed returns another operation between the same workers.
func (op Op) mixed(b [opLen]byte) Op {
	op = Op{Kind: pick(b[0]^b[4], mixedKinds...), At: op.At, Peer: op.Peer, Size: op.Size, Memory: op.Memory}
	if b[1]&1 != 0 { // operations meet more often if many take one path
		op.At, op.Peer = 1, 0
	}
	switch op.Kind {
	case Notify, Call:
		op.Handler = pick[uint16](b[2]>>2, OnGoroutine, OnGoroutine, OnGoroutine, OnGoroutine, Inline, Inline, Inline, Unregistered)
		op.Conduct = pick(b[2]>>5, Replies, Replies, Replies, Replies, IgnoresData, Fails, Returns, Blocks)
		op.HeaderLen, op.ReplyLen = pick(b[3]>>2, 8, 8, 9, 512), pick(b[3]>>4, sizes...)
		if op.Conduct == Blocks && (op.Kind == Notify || op.Handler != OnGoroutine) {
			op.Conduct = Replies
		}
	default:
		op.Region, op.Slot, op.Size = pick(b[2]>>2, 0, 0, 0, 1), pick(b[2]>>4, 0, 0, 1), min(max(op.Size, 1), slotLen)
	}
	return op
}
