package launch

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// A console is a sink with two ranks' streams, under fake time.
type console struct {
	sink     *sink
	out      bytes.Buffer // guarded by sink.mu
	ranks    [2]io.WriteCloser
	jobEnded chan struct{}
	relays   sync.WaitGroup
}

func withConsole(t *testing.T, test func(t *testing.T, c *console)) {
	synctest.Test(t, func(t *testing.T) {
		c := &console{jobEnded: make(chan struct{})}
		c.sink = newSink(&c.out, nil)
		for rank, label := range []string{"0:", "1:"} {
			r, w := io.Pipe()
			c.ranks[rank] = w
			c.relays.Go(func() { (&stream{sink: c.sink, label: label}).relay(r, c.jobEnded) })
		}
		test(t, c)
		c.ranks[0].Close()
		c.ranks[1].Close()
		c.relays.Wait()
	})
}

// print has a rank write text, lets time pass, and returns the output so far.
func (c *console) print(rank int, text string, pause time.Duration) string {
	_, _ = io.WriteString(c.ranks[rank], text) // a loss shows in the output
	time.Sleep(pause)
	synctest.Wait()
	c.sink.mu.Lock()
	defer c.sink.mu.Unlock()
	return c.out.String()
}

func TestPromptAppearsAndIsContinued(t *testing.T) {
	withConsole(t, func(t *testing.T, c *console) {
		assert.Equal(t, "0:hi\n", c.print(0, "hi\nname? ", 0))
		assert.Equal(t, "0:hi\n0:name? ", c.print(0, "", promptTime))
		assert.Equal(t, "0:hi\n0:name? ok\n0:\n", c.print(0, "ok\n\n", time.Hour))
	})
}

func TestSlowLinesStayWhole(t *testing.T) {
	withConsole(t, func(t *testing.T, c *console) {
		c.print(0, "a", 3*promptTime)
		c.print(1, "b", 3*promptTime)
		assert.Equal(t, "0:a", c.print(1, "b\n", 3*promptTime))
		assert.Equal(t, "0:aa\n1:bb\n", c.print(0, "a\n", 0))
	})
}

func TestStalledLineGivesWay(t *testing.T) {
	withConsole(t, func(t *testing.T, c *console) {
		c.print(0, "name? ", promptTime)
		assert.Equal(t, "0:name? \n1:news\n", c.print(1, "news\n", holdTime))
		assert.Equal(t, "0:name? \n1:news\n0:next\n", c.print(0, "\nnext\n", 0))
	})
}

func TestProgressBarGivesWay(t *testing.T) {
	withConsole(t, func(t *testing.T, c *console) {
		bar := "\r" + strings.Repeat("#", 1000)
		c.print(0, bar, promptTime)
		c.print(1, "news\n", 0)
		for range holdTime / promptTime {
			c.print(0, bar, promptTime)
		}
		assert.Contains(t, c.print(0, "", 0), "#\n1:news\n")
	})
}

func TestFullBufferIsNoPrompt(t *testing.T) {
	withConsole(t, func(t *testing.T, c *console) {
		block := strings.Repeat("a", blockSize)
		assert.Empty(t, c.print(0, block, time.Minute))
		c.print(1, "b\n", time.Minute)
		assert.Equal(t, "1:b\n0:"+block+"\n", c.print(0, "\n", 0))
	})
}

func TestLongLineFlowsThrough(t *testing.T) {
	withConsole(t, func(t *testing.T, c *console) {
		part := strings.Repeat("a", maxPending)
		assert.Len(t, c.print(0, part, 0), 2+maxPending, "the line is held in memory")
		c.print(1, "b\n", 0)
		for range 4 {
			c.print(0, part, holdTime/2)
		}
		assert.True(t, c.print(0, "\n", 0) == "0:"+strings.Repeat(part, 5)+"\n1:b\n", "the line was broken")
	})
}

func TestLastLinesAreKeptApart(t *testing.T) {
	withConsole(t, func(t *testing.T, c *console) {
		c.print(0, "a", 0)
		c.ranks[0].Close()
		assert.Equal(t, "0:a", c.print(1, "b", 0))
		c.ranks[1].Close()
		assert.Equal(t, "0:a\n1:b", c.print(1, "", 0))
	})
}

func TestPipesThatStayOpenAreAbandoned(t *testing.T) {
	withConsole(t, func(t *testing.T, c *console) {
		close(c.jobEnded)
		c.print(0, "late", 0)
		flood := bytes.Repeat([]byte("y\n"), 5*drainBytes)
		_, err := c.ranks[1].Write(flood)
		assert.ErrorIs(t, err, io.ErrClosedPipe)
		c.relays.Wait()
		assert.True(t, strings.HasSuffix(c.out.String(), "1:y\n0:late"))
	})
}
