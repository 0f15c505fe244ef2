package tcpnet

import "os"

// namespaceName names this boot of the kernel and the network namespace in it.
func namespaceName() ([]byte, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, err
	}
	namespace, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return nil, err
	}
	return append(boot, namespace...), nil
}
