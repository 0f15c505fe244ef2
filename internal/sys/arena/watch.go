package arena

import (
	"slices"
	"sync"
)

var watchers struct {
	sync.RWMutex // read-locked while they are being called
	all          []*func(pages []byte)
}

// Pages returns the whole of the live allocation that holds all of b. Until that is
// freed the same pages stay at the same address, so a lane may keep them registered
// with a device, provided that it calls [Watch]. Pages neither locks nor allocates.
func Pages(b []byte) ([]byte, bool) {
	r, _ := find(b)
	if r == nil || len(b) == 0 {
		return nil, false
	}
	return r.pages, true
}

// Watch makes Free call freeing with the pages of each allocation, after [Pages] has stopped
// finding it and before it is unmapped. The calls come from any goroutine, several at once,
// and must not call Free, Watch or stop.
//
// Watch and stop wait for calls in progress, so their caller must hold no lock that
// freeing takes. There are no calls after stop.
func Watch(freeing func(pages []byte)) (stop func()) {
	watchers.Lock()
	defer watchers.Unlock()
	watchers.all = append(watchers.all, &freeing)
	return func() {
		watchers.Lock()
		defer watchers.Unlock()
		watchers.all = slices.DeleteFunc(watchers.all, func(f *func([]byte)) bool { return f == &freeing })
	}
}

func notifyWatchers(pages []byte) {
	watchers.RLock()
	defer watchers.RUnlock()
	for _, freeing := range watchers.all {
		(*freeing)(pages)
	}
}
