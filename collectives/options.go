package collectives

import (
	"errors"
	"log/slog"
	"strings"

	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/worker"
)

// An Option configures a new communicator. A later one overrides an earlier one.
type Option func(*options)

type options struct {
	overrides []settings.Override
	listen    string
	logger    *slog.Logger
	err       error
}

// WithLanes limits the communicator to the named lanes. The default is
// TAGWIRE_LANES, or else all that work.
// It is an error to name none.
func WithLanes(names ...string) Option {
	if len(names) == 0 {
		return func(o *options) {
			o.err = errors.New("WithLanes names no lane: name one, or leave the option out for the default")
		}
	}
	return WithSetting("LANES", strings.Join(names, ","))
}

// WithSetting overrides one of the TAGWIRE_* environment variables, as in
// WithSetting("TAGWIRE_LIVENESS", "10s").
func WithSetting(name, value string) Option {
	return func(o *options) { o.overrides = append(o.overrides, settings.Override{Name: name, Value: value}) }
}

// WithLogger sets where the communicator logs. By default it logs nothing. The
// handler must not use the communicator.
func WithLogger(logger *slog.Logger) Option { return func(o *options) { o.logger = logger } }

// WithListen sets the host and port on which NewUniqueID listens. The default is
// any port on every interface. Other functions ignore it.
func WithListen(hostport string) Option { return func(o *options) { o.listen = hostport } }

// A config is the outcome of options and settings.
type config struct {
	options
	settings.Values
}

func configure(opts []Option) (c config, err error) {
	for _, opt := range opts {
		if opt != nil {
			opt(&c.options)
		}
	}
	c.Values, err = settings.Load(c.overrides...)
	return c, errors.Join(c.err, err)
}

func (c *config) newWorker() (*worker.Worker, error) {
	opts := []worker.Option{worker.WithLogger(c.logger)}
	for _, o := range c.overrides {
		opts = append(opts, worker.WithSetting(o.Name, o.Value))
	}
	return worker.New(opts...)
}
