package worker

import (
	"errors"
	"log/slog"
	"strings"

	"github.com/tagwire/tagwire/internal/handshake"
	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/internal/tcpnet"
)

// An Option configures a worker. A later one overrides an earlier one.
type Option func(*options)

type options struct {
	overrides []settings.Override
	listen    string
	logger    *slog.Logger
	err       error
}

// WithLanes limits the worker to the named lanes. The default is TAGWIRE_LANES,
// or else all that work. Their order does not matter: the best is tried first.
// It is an error to name none.
func WithLanes(names ...string) Option {
	if len(names) == 0 {
		return func(o *options) {
			o.err = errors.New("WithLanes names no lane: name one, or leave the option out for the default")
		}
	}
	return WithSetting("LANES", strings.Join(names, ","))
}

// WithListen sets the host and port of the worker's TCP listener, so that other
// workers can Dial it. The default is any port on every interface.
func WithListen(hostport string) Option { return func(o *options) { o.listen = hostport } }

// WithSecret sets what a peer must know to connect. The default is
// TAGWIRE_SECRET, or else a random one that only the worker's address carries.
func WithSecret(secret []byte) Option {
	if len(secret) == 0 {
		return func(o *options) { o.err = errors.New("the secret is empty") }
	}
	return WithSetting("SECRET", string(secret))
}

// WithSetting overrides one of the TAGWIRE_* environment variables, as in
// WithSetting("TAGWIRE_LIVENESS", "10s").
func WithSetting(name, value string) Option {
	return func(o *options) { o.overrides = append(o.overrides, settings.Override{Name: name, Value: value}) }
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
	values, err := settings.Load(o.overrides...)
	c := config{Values: values, listen: strings.TrimSpace(o.listen), logger: o.logger, key: handshake.RandomKey()}
	if c.logger == nil {
		c.logger = slog.New(slog.DiscardHandler)
	}
	if len(values.Secret) > 0 {
		c.key = handshake.DeriveKey(values.Secret)
	}
	return c, errors.Join(o.err, err)
}
