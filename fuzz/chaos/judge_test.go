package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestJudge(t *testing.T) {
	var (
		killed  = event{Rank: 3, Kind: struck, Harm: kill}
		frozen  = func(rank int) event { return event{Rank: rank, Kind: struck, Harm: freeze} }
		blames  = func(dead int) event { return event{Kind: failed, Phase: working, Dead: []int{dead}} }
		gets    = func(members ...int) event { return event{Kind: shrank, Generation: 1, Members: members} }
		stuck   = event{Kind: failed, Phase: shrinking}
		cutOff  = event{Rank: 3, Kind: struck, Harm: partition}
		invites = event{Kind: inviting, Generation: 2, Members: []int{0, 1, 2, 4}}
		noGrow  = event{Kind: failed, Phase: growing}
		starved = event{Rank: 2, Kind: stalled, Length: time.Second}
	)
	for name, c := range map[string]struct {
		events []event
		fault  string
	}{
		"recovery":                {[]event{killed, blames(3), gets(0, 1, 2), gets(0, 1, 2)}, ""},
		"blame too early":         {[]event{blames(3), killed}, "before any rank was harmed"},
		"false blame":             {[]event{killed, blames(2)}, "not harmed"},
		"no sign of the death":    {[]event{killed, {Kind: failed, Phase: working, Fatal: true}}, "does not match ErrPeerFailed"},
		"blame when starved":      {[]event{blames(2), starved}, ""},
		"disagreement":            {[]event{killed, gets(0, 1, 2), gets(0, 1, 2, 3)}, "disagree"},
		"disagreement if starved": {[]event{starved, gets(0, 1), gets(2, 3)}, "disagree"},
		"new order":               {[]event{killed, gets(1, 0, 2)}, "reordered"},
		"survivor dropped":        {[]event{killed, gets(0, 1)}, "left out"},
		"majority fails":          {[]event{frozen(3), stuck}, "Shrink failed"},
		"minority fails":          {[]event{frozen(1), frozen(2), stuck}, ""},
		"error after a reset":     {[]event{{Rank: 3, Kind: struck, Harm: reset}, blames(3)}, "before any rank was harmed"},
		"error after an outage":   {[]event{{Rank: 3, Kind: struck, Harm: outage}, blames(3)}, "before any rank was harmed"},
		"partition":               {[]event{cutOff, blames(2), gets(0, 1)}, ""},
		"blame within a part":     {[]event{cutOff, blames(1)}, "not harmed"},
		"both parts go on":        {[]event{cutOff, gets(0, 1), {Rank: 2, Kind: shrank, Generation: 1, Members: []int{2, 3}}}, "disagree"},
		"Grow fails":              {[]event{killed, gets(0, 1, 2), invites, noGrow}, "Grow failed"},
		"newcomer dies":           {[]event{killed, gets(0, 1, 2), invites, {Rank: 4, Kind: struck, Harm: kill}, noGrow}, ""},
		"only some grow":          {[]event{killed, gets(0, 1, 2), invites, {Kind: grew, Generation: 2, Members: invites.Members}, {Kind: shrank, Generation: 2, Members: []int{1, 2}}}, "disagree"},
	} {
		r := record{plan: plan{Size: 4, Hosts: []int{0, 0, 1, 1}, Liveness: shortLiveness}, events: c.events}
		faults := strings.Join(r.judge(), "\n")
		assert.Contains(t, faults, c.fault, name)
		assert.Equal(t, c.fault == "", faults == "", "%s: %s", name, faults)
	}
}
