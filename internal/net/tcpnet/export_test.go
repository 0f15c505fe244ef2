package tcpnet

// SetRealm gives this process a realm of the test's choice.
func SetRealm(realm uint64) { knownRealm.Store(realm) }
