package main

import "fmt"

// A task is the numbers from first up to, but not including, end. Any type
// without pointers can be sent as it is.
type task struct{ first, end int64 }

// split divides the numbers below limit into tasks.
func split(limit, span int64) (tasks []task) {
	for first := int64(0); first < limit; first += span {
		tasks = append(tasks, task{first: first, end: min(first+span, limit)})
	}
	return tasks
}

// primes does a task. Large numbers take longer, which is why tasks are handed
// out one by one.
func (t task) primes() (found []int64) {
	for n := t.first; n < t.end; n++ {
		if isPrime(n) {
			found = append(found, n)
		}
	}
	return found
}

func isPrime(n int64) bool {
	for d := int64(2); d*d <= n; d++ {
		if n%d == 0 {
			return false
		}
	}
	return n >= 2
}

// summary describes primes that are in rising order.
func summary(primes []int64) string {
	var sum, gap int64
	for i, p := range primes {
		sum += p
		if i > 0 {
			gap = max(gap, p-primes[i-1])
		}
	}
	return fmt.Sprintf("%d primes, sum %d, widest gap %d", len(primes), sum, gap)
}
