package cluster

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const hostPattern = `([\w.:-]|\[\d{1,18}(-\d{1,18})?(,\d{1,18}(-\d{1,18})?)*\])+`

var (
	hostList  = regexp.MustCompile(`^` + hostPattern + `(,` + hostPattern + `)*$`)
	hostGroup = regexp.MustCompile(hostPattern)
)

// Hosts returns the hosts in one of Slurm's lists, such as "rack[1-2]-n[08-11,20],login".
// If there are more than most, it returns that many from the start.
func Hosts(list string, most int) (hosts []string, err error) {
	if !hostList.MatchString(list) {
		return nil, errors.New("want a list of hosts, such as node[01-04,09],login")
	}
	for _, group := range hostGroup.FindAllString(list, most) {
		hosts = appendHosts(hosts, "", group, most)
	}
	return hosts, nil
}

// appendHosts appends the names that begin with prefix and go on as pattern says, until there are most.
func appendHosts(hosts []string, prefix, pattern string, most int) []string {
	if len(hosts) == most {
		return hosts
	}
	plain, rest, found := strings.Cut(pattern, "[")
	if !found {
		return append(hosts, prefix+plain)
	}
	ranges, rest, _ := strings.Cut(rest, "]")
	for r := range strings.SplitSeq(ranges, ",") {
		from, to, _ := strings.Cut(r, "-")
		first, _ := strconv.ParseInt(from, 10, 64)
		last, _ := strconv.ParseInt(to, 10, 64)
		for n := first; n <= max(first, last) && len(hosts) < most; n++ {
			hosts = appendHosts(hosts, fmt.Sprintf("%s%s%0*d", prefix, plain, len(from), n), rest, most)
		}
	}
	return hosts
}
