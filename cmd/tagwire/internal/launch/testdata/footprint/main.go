// Footprint is a rank that starts, passes a barrier and closes.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/tagwire/tagwire/collectives"
)

func main() {
	bare := flag.Bool("bare", false, "exit at once")
	measure := flag.Bool("report", false, "print what the rank holds while all are running")
	if flag.Parse(); *bare {
		return
	}
	ctx := context.Background()
	comm, err := collectives.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err = comm.Barrier(ctx); err == nil && *measure {
		err = errors.Join(report(comm.Rank()), comm.Barrier(ctx))
	}
	if err := errors.Join(err, comm.Close(ctx)); err != nil {
		log.Fatal(err)
	}
}

func report(rank int) error {
	descriptors, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	memory, err := os.ReadFile("/proc/self/smaps_rollup")
	if err != nil {
		return err
	}
	kib := map[string]int{}
	for line := range strings.Lines(string(memory)) {
		var name string
		var n int
		if _, err := fmt.Sscan(line, &name, &n); err == nil {
			kib[name] = n
		}
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]int{
		"Rank":            rank,
		"Descriptors":     len(descriptors) - 1, // one was for reading the folder
		"ProportionalKiB": kib["Pss:"],
		"OwnKiB":          kib["Private_Dirty:"],
	})
}
