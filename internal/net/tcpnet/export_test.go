package tcpnet

// SetNamespaceID gives this process a namespace ID of the test's choice.
func SetNamespaceID(namespaceID uint64) { knownNamespaceID.Store(namespaceID) }
