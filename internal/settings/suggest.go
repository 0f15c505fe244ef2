package settings

import "strings"

// Suggest returns the known word that word is most likely a misspelling of, or "" if none is
// close. It ignores case.
func Suggest(word string, known []string) string {
	word = strings.ToLower(word)
	best, bestDistance := "", len(word)/3+1
	for _, k := range known {
		if d := distance(word, strings.ToLower(k)); d < bestDistance {
			best, bestDistance = k, d
		}
	}
	if best != "" || len(word) < 3 {
		return best
	}
	// Not a typing error, but perhaps a part was left out or added.
	for _, k := range known {
		if lower := strings.ToLower(k); strings.Contains(lower, word) || len(lower) >= 3 && strings.Contains(word, lower) {
			return k
		}
	}
	return ""
}

// DidYouMean returns the suggestion for word, after a prefix, as the end of a message, or "".
func DidYouMean(prefix, word string, known []string) string {
	if k := Suggest(word, known); k != "" {
		return " (did you mean " + prefix + k + "?)"
	}
	return ""
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b string) int {
	// Three rows of the usual table: for a[:i-2], a[:i-1] and a[:i].
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := old[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
