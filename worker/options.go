package worker

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/internal/handshake"
	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/internal/tcpnet"
)

// An Option configures a worker. A later one overrides an earlier one.
type Option func(*options)

type options struct {
	given  settings.Options
	listen string
	logger *slog.Logger
}

// WithLanes limits the worker to the named lanes. The default is TAGWIRE_LANES,
// or else all that work. Their order does not matter: the best is tried first.
// It is an error to name none.
func WithLanes(names ...string) Option {
	names = slices.Clone(names)
	return func(o *options) { o.given.SetLanes(names) }
}

// WithListen sets the host and port of the worker's TCP listener, so that other
// workers can Dial it. The default is any port on every interface.
func WithListen(hostport string) Option { return func(o *options) { o.listen = hostport } }

// WithSecret sets what a peer must know to connect. The default is
// TAGWIRE_SECRET, or else a random one that only the worker's address carries.
func WithSecret(secret []byte) Option {
	text := string(secret)
	return func(o *options) { o.given.SetSecret(text) }
}

// WithSetting overrides one of the TAGWIRE_* environment variables, as in
// WithSetting("TAGWIRE_LIVENESS", "10s").
func WithSetting(name, value string) Option {
	return func(o *options) { o.given.Set(name, value) }
}

// WithLogger sets where the worker logs. By default it logs nothing. The handler
// may be called while the worker is locked, so it must not use the worker.
func WithLogger(logger *slog.Logger) Option { return func(o *options) { o.logger = logger } }

// A config is the outcome of options and settings.
type config struct {
	settings.Values
	listen string
	logger *slog.Logger
	key    handshake.Key
}

func (c *config) network() tcpnet.Network { return tcpnet.Network(c.Network) }

func configure(opts []Option) (config, error) {
	var o options
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	values, err := o.given.Load()
	c := config{Values: values, listen: strings.TrimSpace(o.listen), logger: o.logger, key: handshake.RandomKey()}
	if c.logger == nil {
		c.logger = slog.New(slog.DiscardHandler)
	}
	if len(values.Secret) > 0 {
		c.key = handshake.DeriveKey(values.Secret)
	}
	return c, err
}
