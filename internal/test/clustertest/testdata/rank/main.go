// Rank is a program for launchers to start. Its ranks pass data round a ring, and
// rank 0 prints how many ranks and hosts there are.
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/tagwire/tagwire/collectives"
)

var (
	seed  = flag.String("seed", "", "send the SHA-256 of this text, since a launcher may send the text itself")
	quit  = flag.Bool("quit", false, "rank 1 exits with status 0 and no Close, while the others compute")
	heal  = flag.Bool("shrink", false, "with -quit, the others shrink and go on")
	die   = flag.Int("replace", -1, "this rank fails once, and the others wait for its replacement")
	child = flag.Bool("child", false, "rank 0 runs this program again as its child")
)

func main() {
	flag.Parse()
	ctx := context.Background()
	comm, err := collectives.Init(ctx)
	check(err)
	if *quit {
		comm = loseRankOne(ctx, comm)
	}
	if *die >= 0 && !comm.IsNewcomer() {
		comm = awaitReplacement(ctx, comm)
	}

	rank, size := comm.Rank(), comm.Size()
	sum := sha256.Sum256([]byte(*seed))
	sent := bytes.Repeat(sum[:], 64)
	got := make([]byte, len(sent))
	_, err = collectives.SendRecv(ctx, comm, sent, (rank+1)%size, 0, got, (rank+size-1)%size, 0)
	check(err)
	if !bytes.Equal(sent, got) {
		log.Fatal("the data has changed")
	}
	localRanks := make([]int32, size)
	check(collectives.AllGather(ctx, comm, localRanks, []int32{int32(comm.LocalRank())}))
	check(comm.Close(ctx))
	if rank != 0 {
		return
	}
	hosts := 0
	for _, r := range localRanks {
		if r == 0 {
			hosts++
		}
	}
	fmt.Printf("ranks: %d, hosts: %d\n", size, hosts)
	if *child {
		out, _ := exec.Command(os.Args[0]).CombinedOutput()
		fmt.Printf("%s", out)
	}
}

func loseRankOne(ctx context.Context, comm *collectives.Comm) *collectives.Comm {
	if comm.Rank() == 1 {
		fmt.Println("rank 1 quits")
	}
	_ = comm.Barrier(ctx) // rank 1 may be gone before the others have left it
	if comm.Rank() == 1 {
		awaitIdleParent()
		os.Exit(0)
	}
	if !*heal {
		time.Sleep(time.Hour)
	}
	rest, err := comm.Shrink(ctx)
	check(err)
	comm.Abort(nil)
	return rest
}

func awaitReplacement(ctx context.Context, comm *collectives.Comm) *collectives.Comm {
	_ = comm.Barrier(ctx) // the rank may be gone before the others have left it
	if comm.Rank() == *die {
		os.Exit(1)
	}
	rest, err := comm.Shrink(ctx)
	check(err)
	defer comm.Abort(nil)
	defer rest.Abort(nil)
	restored, err := rest.Restore(ctx)
	check(err)
	return restored
}

// awaitIdleParent waits until the launcher sleeps. Hydra 4.3 can overlook an
// exit that comes while it is passing on some output.
func awaitIdleParent() {
	for {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", os.Getppid()))
		check(err)
		if bytes.Contains(stat, []byte(") S ")) {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
