// Package scenarios has no code but its tests, which run workers and jobs on
// several hosts: awkward addresses, firewalls, containers and broken links.
package scenarios
