package cli

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// preferHugePages spares a large flow table most page faults and address translations, where Linux gives
// huge pages only on request. The heap takes over the marked memory, none of which has been touched.
func preferHugePages() {
	const commonHeap = 256 << 20
	_ = unix.Madvise(make([]byte, commonHeap), unix.MADV_HUGEPAGE) // it is only advice
	runtime.GC()
}
