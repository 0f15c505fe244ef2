package netlab

import (
	"fmt"
	"strings"
)

// A Rate is a speed in bits a second.
type Rate int64

// Mbit is a million bits a second.
const Mbit Rate = 1e6

// flowClasses is how many flows get a limit of their own. Later ones share.
const flowClasses = 64

// burst is how many bytes may pass at once: 4 ms of them, so that a late timer
// costs no bandwidth, and at least a few packets.
func (r Rate) burst() int64 { return max(int64(r)/8/250, 16<<10) }

// Limit caps what the link carries.
func (l *Link) Limit(rate Rate) {
	for _, e := range l.ends {
		e.tb.Helper()
		e.shape(rate, fmt.Sprintf("qdisc replace dev %s root tbf rate %dbit burst %d latency 100ms", e.device, rate, rate.burst()))
	}
}

// LimitEachFlow caps each TCP or UDP flow that a host sends over the link, and
// not their sum. Call it once, and in place of Limit.
func (l *Link) LimitEachFlow(rate Rate) {
	for _, e := range l.ends {
		e.tb.Helper()
		commands := []string{"qdisc replace dev " + e.device + " root handle 1: htb"}
		var classes []string
		for i := 1; i <= flowClasses; i++ {
			commands = append(commands, fmt.Sprintf("class add dev %[1]s parent 1: classid 1:%[2]x htb rate %[3]dbit burst %[4]d cburst %[4]d quantum 65536",
				e.device, i, rate, rate.burst()))
			classes = append(classes, fmt.Sprintf("%d : 1:%x", i, i))
		}
		e.shape(rate, commands...)
		// Flows are numbered as they appear, since two might share a hash.
		e.Nft(fmt.Sprintf(`table inet flows_%[1]s {
			map numbers { typeof th sport . th dport : meta mark; flags dynamic; size 65535; }
			chain rules {
				type filter hook postrouting priority 0
				oifname != %[1]q accept
				meta l4proto != { tcp, udp } accept
				th sport . th dport != @numbers meta mark set numgen inc mod %[2]d offset 1 add @numbers { th sport . th dport : meta mark }
				meta mark set th sport . th dport map @numbers
				meta priority set meta mark map { %[3]s }
			}
		}`, e.device, flowClasses, strings.Join(classes, ", ")))
	}
}

// shape runs commands of tc(8), and keeps the kernel's batches of packets within a burst.
func (e end) shape(rate Rate, commands ...string) {
	e.tb.Helper()
	e.IP(fmt.Sprint("link set ", e.device, " gso_max_size ", min(rate.burst()/2, 64<<10)))
	e.Run(strings.Join(commands, "\n")+"\n", "tc", "-batch", "-")
}
