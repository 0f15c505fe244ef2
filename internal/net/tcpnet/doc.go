// Package tcpnet finds a way from one process to another's TCP listener, with
// no settings and no trust in host names.
//
// The listening side publishes a [Location]: every address at which it might
// be reached. The dialing side picks the [Location.Candidates] that make sense
// from where it stands and lets them [Race]. An address may lead nowhere, or to
// somebody else, so the winner is the first whose far end proves its identity,
// not the first to connect.
//
// Every socket comes from a [Network], which applies the settings for
// interfaces, ports, the advertised address and the traffic class.
package tcpnet
