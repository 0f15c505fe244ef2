// Package sharing has benchmarks of how a job shares its cores: with other
// processes, with other ranks, and with the program's own goroutines. Each runs
// real ranks under the launcher, on two cores, and reports its figure beside a
// baseline. They need Linux:
//
//	go test ./cmd/tagwire/internal/sharing -bench . -benchtime 1x
//
// The benchmark of gRPC over tagnet is in compare/, which has that dependency.
package sharing
