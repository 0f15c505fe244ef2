package cluster

import (
	"errors"
	"regexp"
	"strings"
)

var (
	hostList  = regexp.MustCompile(`^` + hostPattern + `(,` + hostPattern + `)*$`)
	hostRange = regexp.MustCompile(`\[(\d+)[^\]]*\]`)
	oneNumber = regexp.MustCompile(`\[\d+\]`)
)

const hostPattern = `([\w.:-]|\[\d+(-\d+)?(,\d+(-\d+)?)*\])+`

// FirstHost returns the first host in one of Slurm's lists, such as
// "rack[1-2]-n[08-11,20],login", and whether it is the only one.
func FirstHost(list string) (host string, alone bool, err error) {
	if !hostList.MatchString(list) {
		return "", false, errors.New("want a list of hosts, such as node[01-04,09],login")
	}
	host, _, more := strings.Cut(hostRange.ReplaceAllString(list, "$1"), ",")
	return host, !more && !strings.Contains(oneNumber.ReplaceAllString(list, ""), "["), nil
}
