package settings

import (
	"errors"
	"strings"
)

// Options is what the options of a worker and of a communicator have in common: the
// overrides that they have made, in order.
type Options struct {
	Overrides []Override
	err       error
}

// Set overrides one setting.
func (o *Options) Set(name, value string) { o.Overrides = append(o.Overrides, Override{name, value}) }

// SetLanes overrides TAGWIRE_LANES. An empty list is an error, because the setting would read
// it as all lanes.
func (o *Options) SetLanes(names []string) {
	if len(names) == 0 {
		o.err = errors.New("WithLanes names no lane: name one, or leave the option out for the default")
	}
	o.Set("LANES", strings.Join(names, ","))
}

// SetSecret overrides TAGWIRE_SECRET. An empty secret is an error, because the setting would
// read it as unset.
func (o *Options) SetSecret(secret string) {
	if secret == "" {
		o.err = errors.New("the secret is empty")
	}
	o.Set("SECRET", secret)
}

// Load is the function [Load] with these overrides. It reports their errors too.
func (o *Options) Load() (Values, error) {
	values, err := Load(o.Overrides...)
	return values, errors.Join(o.err, err)
}
