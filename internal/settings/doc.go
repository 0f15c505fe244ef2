// Package settings reads the TAGWIRE_* environment variables.
//
// One table holds each setting's name, default, help and parser, so adding a
// setting takes one row there and one field in [Values]. [Load] applies the
// defaults, then the environment, then the caller's overrides.
//
// Values are read as people type them: surrounding space and quotes are
// dropped, case is ignored, and units may be spelled in several ways. What
// could mean two things is refused, and so is an unknown name, because a
// misspelled setting would otherwise do nothing and say nothing. The value of a
// secret setting appears in no error and no listing.
package settings
