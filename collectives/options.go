package collectives

import (
	"log/slog"
	"slices"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/worker"
)

// An Option configures a new communicator. A later one overrides an earlier one.
type Option func(*options)

type options struct {
	given   settings.Options
	listen  string
	logger  *slog.Logger
	oneHost bool // known before the ranks have met
}

// WithLanes limits the communicator to the named lanes. The default is
// TAGWIRE_LANES, or else all that work. Their order does not matter: the best is tried
// first. It is an error to name none.
func WithLanes(names ...string) Option {
	names = slices.Clone(names)
	return func(o *options) { o.given.SetLanes(names) }
}

// WithSecret sets the secret that every rank gives to [Init] or [JoinStore]. The default is
// TAGWIRE_SECRET, or else the user's key file. The other ways to start need none.
func WithSecret(secret []byte) Option {
	text := string(secret)
	return func(o *options) { o.given.SetSecret(text) }
}

// WithSetting overrides one of the TAGWIRE_* environment variables, as in
// WithSetting("TAGWIRE_LIVENESS", "10s").
func WithSetting(name, value string) Option {
	return func(o *options) { o.given.Set(name, value) }
}

// WithLogger sets where the communicator logs. By default it logs nothing.
// [worker.WithLogger] says how the handler is called once the job has started.
func WithLogger(logger *slog.Logger) Option { return func(o *options) { o.logger = logger } }

// WithListen sets the host and port on which NewUniqueID listens. The default is
// any port on every interface. Other functions ignore it.
func WithListen(hostport string) Option { return func(o *options) { o.listen = hostport } }

// WithOneHost says that all ranks share one network namespace, so that they listen only on loopback
// and need no secret from the user. [Init] ignores it, and asks the launcher.
func WithOneHost() Option { return func(o *options) { o.oneHost = true } }

// A config is the outcome of options and settings.
type config struct {
	options
	settings.Values
	rootInfo bootstrap.RootInfo // zero unless the job has an ID
	growth   *growth            // nil unless this rank brings a communicator that is growing
}

func configure(opts []Option) (c config, err error) {
	for _, opt := range opts {
		if opt != nil {
			opt(&c.options)
		}
	}
	c.Values, err = c.given.Load()
	return c, err
}

func (c *config) newWorker() (*worker.Worker, error) {
	opts := []worker.Option{worker.WithLogger(c.logger), worker.WithoutRejoin()}
	if c.oneHost {
		opts = append(opts, worker.WithLocalPeers())
	}
	for _, o := range c.given.Overrides {
		opts = append(opts, worker.WithSetting(o.Name, o.Value))
	}
	return worker.New(opts...)
}
