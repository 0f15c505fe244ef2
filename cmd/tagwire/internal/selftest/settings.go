package selftest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/job/cluster"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/tl"
)

// loopback is the only address on which the self-test listens.
const loopback = "127.0.0.1:0"

// Settings is [settings.Load], and also checks the values that only their users can
// read, a launcher's among them. It opens no socket.
func Settings(ctx context.Context) (settings.Values, error) {
	values, err := settings.Load()
	if err == nil {
		err = checkAlgorithm(ctx, values.Algorithm)
	}
	return values, errors.Join(err, checkLanes(values.Lanes), cluster.Check(os.Getenv, values))
}

func checkLanes(names []string) (err error) {
	var known []string
	for _, d := range tl.Drivers() {
		known = append(known, d.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			err = errors.Join(err, fmt.Errorf("TAGWIRE_LANES: unknown lane %q%s: this command has %s",
				name, settings.DidYouMean("", name, known), strings.Join(known, ", ")))
		}
	}
	if names != nil && !carriesFrames(names) {
		return errors.New("TAGWIRE_LANES: cuda carries only device memory, and needs another lane beside it, as in cuda,shm,tcp")
	}
	return err
}

// checkAlgorithm has package collectives read TAGWIRE_ALGORITHM, as it would for a program.
func checkAlgorithm(ctx context.Context, text string) error {
	if text == "auto" {
		return nil
	}
	comms, err := collectives.Local(ctx, 1, collectives.WithLanes("self"))
	if err != nil {
		return err
	}
	return comms[0].Close(ctx)
}

// checkNetwork listens once under the settings for interfaces, ports and traffic class.
func checkNetwork(n settings.Network) error {
	n.Advertise = settings.Advertised{} // to look a name up would leave the machine
	network := tcpnet.Network(n)
	if network.IsZero() {
		return nil
	}
	l, err := network.Listen(loopback)
	if err != nil {
		return err
	}
	return l.Close()
}

func checkSettings(ctx context.Context) (settings.Values, Result) {
	values, err := Settings(ctx)
	if err == nil {
		err = checkNetwork(values.Network)
	}
	if err != nil {
		return values, Result{
			Name: "settings", Status: Failed, Detail: strings.ReplaceAll(err.Error(), "\n", "; "), BadSetting: true,
			Fix: fixSetting,
		}
	}
	var set []string
	for _, s := range settings.All() {
		if s.IsSet() {
			set = append(set, s.Name)
		}
	}
	r := Result{Name: "settings", Status: OK, Detail: "all have their defaults"}
	if set != nil {
		r.Detail = "set: " + strings.Join(set, ", ")
	}
	return values, r
}
