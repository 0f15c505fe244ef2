package settings

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Network holds the settings that every socket obeys. The zero value restricts nothing.
type Network struct {
	Use, Avoid   []Interface // no Use for all; otherwise best first
	Ports        PortRange
	Advertise    Advertised
	TrafficClass int // the whole byte of the IP header
}

// An Interface selects addresses by the name of their interface, or by their subnet.
type Interface struct {
	Pattern string // for path.Match, in lower case; empty if Subnet is valid
	Subnet  netip.Prefix
}

// Matches reports whether i selects an address of the named interface.
func (i Interface) Matches(name string, addr netip.Addr) bool {
	matched, _ := path.Match(i.Pattern, strings.ToLower(name)) // the pattern was checked
	return matched || i.Subnet.Contains(addr)
}

// A PortRange includes both its ends. The zero value stands for any port.
type PortRange struct{ First, Last uint16 }

func (r PortRange) String() string { return fmt.Sprintf("%d-%d", r.First, r.Last) }

// Advertised is where peers should dial, when that is not where a listener is bound.
type Advertised struct {
	Hosts []string // names or IP addresses; nil for the listener's own
	Port  uint16   // 0 for the listener's own
}

// items splits a list at commas, semicolons, quotes and space.
func items(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"'`, r) })
}

// interfaceList fills in both Use and Avoid. As in MPI and NCCL, every item after a ^ or ! is
// one to avoid.
func interfaceList(v *Values, text string) error {
	n := &v.Network
	list := &n.Use
	for _, item := range items(strings.ToLower(text)) {
		if strings.ContainsAny(item[:1], "^!") {
			list = &n.Avoid
		}
		item = strings.TrimLeft(item, "^!=")
		switch {
		case item == "" || item == "all" && list == &n.Use:
		default:
			i, err := parseInterface(item)
			if err != nil {
				return fmt.Errorf(`%w: want names, patterns or subnets, such as "eth0, ib*, 10.1.0.0/16", with a ^ before those to avoid`, err)
			}
			*list = append(*list, i)
		}
	}
	if list == &n.Avoid && n.Avoid == nil {
		return errors.New("want the interfaces to avoid after the ^")
	}
	return nil
}

var dottedNumbers = regexp.MustCompile(`^[0-9*]+(\.[0-9*]*)+$`)

func parseInterface(item string) (Interface, error) {
	if addr, err := netip.ParseAddr(item); err == nil {
		return Interface{Subnet: netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())}, nil
	}
	if subnet, err := netip.ParsePrefix(item); err == nil {
		return Interface{Subnet: subnet.Masked()}, nil
	}
	if strings.Contains(item, "/") || dottedNumbers.MatchString(item) {
		return Interface{}, fmt.Errorf("%q is not a subnet", item)
	}
	if _, err := path.Match(item, ""); err != nil {
		return Interface{}, fmt.Errorf("%q is not a pattern", item)
	}
	return Interface{Pattern: item}, nil
}

var portRangeForm = regexp.MustCompile(`^(\d+)(?:\s*(?:-|–|:|\.\.|to)\s*(\d+))?$`)

func portRange(text string) (PortRange, error) {
	var r PortRange
	if m := portRangeForm.FindStringSubmatch(fold(text)); m != nil {
		r = (PortRange{port(m[1]), port(m[2])})
		if m[2] == "" {
			r.Last = r.First
		}
	}
	if r.First == 0 || r.Last < r.First {
		return PortRange{}, errors.New("want a range of ports from 1 to 65535, such as 7000-7099")
	}
	return r, nil
}

// port returns 0 for what is not a port.
func port(text string) uint16 {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(n)
}

var (
	hostName      = regexp.MustCompile(`^\w[\w.-]*$`)
	errAdvertised = errors.New("want addresses or names at which peers reach this host, such as 192.0.2.7 or gateway:7000")
)

func advertised(text string) (a Advertised, err error) {
	for i, item := range items(text) {
		host, number := strings.Trim(item, "[]"), uint16(0)
		if h, p, err := net.SplitHostPort(item); err == nil {
			host, number = h, port(p)
			if number == 0 {
				return Advertised{}, errAdvertised
			}
		}
		addr, err := netip.ParseAddr(host)
		switch {
		case err == nil && (addr.IsUnspecified() || addr.IsMulticast()),
			err != nil && (!hostName.MatchString(host) || dottedNumbers.MatchString(host) || port(host) != 0):
			return Advertised{}, errAdvertised
		case i > 0 && number != a.Port:
			return Advertised{}, errors.New("want the same port, or none, on every address")
		}
		a = Advertised{append(a.Hosts, host), number}
	}
	if a.Hosts == nil {
		return a, errAdvertised
	}
	return a, nil
}

var classForm = regexp.MustCompile(`^(?:dscp[ =:_-]*)?(?:cs([0-7])|af([1-4])([1-3])|(ef|le|va|be|df))$|^(dscp[ =:_-]*)?(0x[0-9a-f]+|\d+)$`)

// trafficClass returns the header's byte, whose upper six bits are the DSCP.
func trafficClass(text string) (int, error) {
	digit := func(s string) int { return int(s[0] - '0') }
	class := -1
	switch m := classForm.FindStringSubmatch(fold(text)); {
	case m == nil:
	case m[1] != "":
		class = digit(m[1]) << 5
	case m[2] != "":
		class = digit(m[2])<<5 | digit(m[3])<<3
	case m[4] != "":
		class = map[string]int{"ef": 46, "va": 44, "le": 1}[m[4]] << 2
	default:
		digits, base := m[6], 10
		if hex, ok := strings.CutPrefix(digits, "0x"); ok {
			digits, base = hex, 16
		}
		if n, err := strconv.ParseUint(digits, base, 8); err == nil {
			class = int(n)
			if m[5] != "" {
				class <<= 2
			}
		}
	}
	if class < 0 || class > 255 {
		return 0, errors.New(`want a DSCP, such as AF41, CS3, EF or "dscp 26", or the whole byte as a number from 0 to 255`)
	}
	return class, nil
}

// folder returns the absolute path of a folder that exists, or "" if text is empty.
func folder(text string) (string, error) {
	text = trim(text)
	if text == "" {
		return "", nil
	}
	if info, err := os.Stat(text); err != nil {
		return "", fmt.Errorf("want a folder that exists: %w", errors.Unwrap(err))
	} else if !info.IsDir() {
		return "", errors.New("want a folder, not a file")
	}
	return filepath.Abs(text)
}
