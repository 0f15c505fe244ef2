package settings

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
	"time"
)

// quantity matches a leading decimal number and its unit, if it has one.
var quantity = regexp.MustCompile(`^(\d+(?:_\d+)*(?:\.\d+)?|\.\d+)\s*(\pL*)\s*`)

// cutQuantity splits folded text into its first quantity and the rest. The
// number is exact, so that no size or duration is off by a rounding error.
func cutQuantity(text string) (number *big.Rat, unit, rest string, ok bool) {
	m := quantity.FindStringSubmatch(text)
	if m == nil {
		return nil, "", "", false
	}
	number, ok = new(big.Rat).SetString(strings.ReplaceAll(m[1], "_", ""))
	return number, m[2], text[len(m[0]):], ok
}

// scale returns number times unit, rounded down, if that is at most limit.
func scale(number *big.Rat, unit, limit int64) (int64, bool) {
	n := new(big.Int).Mul(number.Num(), big.NewInt(unit))
	n.Quo(n, number.Denom())
	return n.Int64(), n.IsInt64() && n.Int64() <= limit
}

// sizeUnit returns the bytes in a unit, or 0 if there is no such unit.
func sizeUnit(unit string) int64 {
	switch unit {
	case "", "b", "byte", "bytes":
		return 1
	case "k", "kb", "ki", "kib", "kilobyte", "kilobytes", "kibibyte", "kibibytes":
		return 1 << 10
	case "m", "mb", "mi", "mib", "megabyte", "megabytes", "mebibyte", "mebibytes":
		return 1 << 20
	case "g", "gb", "gi", "gib", "gigabyte", "gigabytes", "gibibyte", "gibibytes":
		return 1 << 30
	case "t", "tb", "ti", "tib", "terabyte", "terabytes", "tebibyte", "tebibytes":
		return 1 << 40
	}
	return 0
}

// ParseSize reads a number of bytes, such as "4096", "65_536", "64k", "64 KiB"
// or "1.5M". Every unit is a power of 1024, however it is spelled. The error
// says what is accepted and leaves it to the caller to quote text.
func ParseSize(text string) (int, error) {
	text = fold(text)
	number, name, rest, ok := cutQuantity(text)
	unit := sizeUnit(name)
	// Refuse a decimal point without a unit: there are no fractions of a byte, and in some
	// countries "64.000" means 64000.
	if !ok || rest != "" || unit == 0 || unit == 1 && strings.Contains(text, ".") {
		return 0, errors.New("want a size such as 4096, 64k or 1.5 MiB")
	}
	n, ok := scale(number, unit, math.MaxInt)
	if !ok {
		return 0, errors.New("too large: want a size such as 4096, 64k or 1.5 MiB")
	}
	return int(n), nil
}

// FormatSize writes n bytes in the largest unit that divides it, so that
// ParseSize reads back the same number: "64 KiB", but "1000 B".
func FormatSize(n int) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for n != 0 && n%1024 == 0 && len(units) > 1 {
		n, units = n/1024, units[1:]
	}
	return fmt.Sprintf("%d %s", n, units[0])
}

// durationUnit returns the length of a unit, or 0 if there is no such unit.
func durationUnit(unit string) time.Duration {
	switch unit {
	case "ns", "nsec", "nsecs", "nanosecond", "nanoseconds":
		return time.Nanosecond
	case "us", "\u00b5s", "\u03bcs", "usec", "usecs", "microsecond", "microseconds":
		return time.Microsecond
	case "ms", "msec", "msecs", "millis", "millisecond", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	}
	return 0
}

// ParseDuration reads a length of time, such as "30s", "500 ms", "2 min" or
// "1m30s". A bare number counts seconds. The error says what is accepted and
// leaves it to the caller to quote text.
func ParseDuration(text string) (time.Duration, error) {
	const want = "want a duration such as 30s, 500 ms or 1m30s"
	var total int64
	text = fold(text)
	for first := true; first || text != ""; first = false {
		number, name, rest, ok := cutQuantity(text)
		unit := durationUnit(name)
		if name == "" && first && rest == "" {
			unit = time.Second
		}
		if !ok || unit == 0 {
			return 0, errors.New(want)
		}
		part, ok := scale(number, int64(unit), math.MaxInt64-total)
		if !ok {
			return 0, errors.New("too long: " + want)
		}
		total, text = total+part, rest
	}
	return time.Duration(total), nil
}
