package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/launch"
)

// debugRanksFlag is a list of ranks. Each use of the flag adds to it.
type debugRanksFlag launch.Debug

func (d *debugRanksFlag) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		rank, err := strconv.Atoi(strings.TrimSpace(item))
		if err != nil || rank < 0 {
			return errors.New("want a rank, such as 2, or several, such as 0,2")
		}
		d.Ranks = append(d.Ranks, rank)
	}
	return nil
}

func (d *debugRanksFlag) String() string {
	var items []string
	for _, rank := range d.Ranks {
		items = append(items, strconv.Itoa(rank))
	}
	return strings.Join(items, ",")
}

func (*debugRanksFlag) Type() string { return "RANK" }

// debugPortFlag is a port, where 0 differs from none.
type debugPortFlag launch.Debug

func (d *debugPortFlag) Set(text string) error {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil {
		return errors.New("want a port, such as 2345, or 0 for any; the debugger listens only on 127.0.0.1")
	}
	d.Listen, d.Port = true, int(port)
	return nil
}

func (d *debugPortFlag) String() string {
	if !d.Listen {
		return ""
	}
	return strconv.Itoa(d.Port)
}

func (*debugPortFlag) Type() string { return "PORT" }
