package ring

import "unsafe"

// bulkOffset is where the bulk area starts in a ring's memory. It has pages of
// its own, which cost nothing until a long body is sent.
const bulkOffset = (int(unsafe.Sizeof(shared{})) + pageSize - 1) &^ (pageSize - 1)

// Size returns the memory that [Mapped] needs, a multiple of 4 KiB.
func Size(bulkSize int) int { return bulkOffset + bulkSize }

// Mapped returns the ring that lies in memory, which must be page-aligned,
// [Size] bytes long, zero when the first side begins to use it, and valid until
// the port is closed. The size of the bulk area is limited as for [New].
func Mapped(memory []byte) *Ring {
	bulk := memory[bulkOffset:]
	return &Ring{
		// The slicing above has proved that shared fits. It holds no pointers,
		// so any contents are valid.
		shared:   (*shared)(unsafe.Pointer(unsafe.SliceData(memory))),
		bulk:     bulk,
		bulkSize: checkBulkSize(len(bulk)),
	}
}
