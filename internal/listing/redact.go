package listing

import (
	"strconv"
	"strings"
	"unicode"
)

const (
	hidden = "(hidden)"
	// minToken is a little less than a key takes in base64, and more than a GPU's UUID.
	minToken = 42
	// minSecretPrefix is the shortest prefix of a secret that is hidden. Shorter ones would
	// match ordinary text.
	minSecretPrefix = 8
)

// Redact returns an error's text as a snapshot may show it. The library puts no secret in
// an error, but causes come from users and peers. So it leaves out the worker's secret
// and whatever looks like a marshalled address or ID, and makes the rest one printable line.
func Redact(err error, secret []byte) string {
	text := err.Error()
	if len(secret) > 0 { // before the other replacements can break it up
		text = hideSecret(text, string(secret))
	}
	for token := range strings.FieldsFuncSeq(text, outsideBase64) {
		if len(token) >= minToken {
			text = strings.Replace(text, token, hidden, 1)
		}
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// hideSecret replaces the secret in text. It also finds the forms that the secret may have in
// a peer's error: without its invalid UTF-8, quoted once or twice, or truncated.
func hideSecret(text, secret string) string {
	forms := []string{secret, strings.ToValidUTF8(secret, ""), escape(secret), escape(escape(secret))}
	var b strings.Builder
	for text != "" {
		found := 0
		for _, form := range forms {
			if n := commonPrefix(text, form); n >= min(len(form), minSecretPrefix) {
				found = max(found, n)
			}
		}
		if found > 0 {
			b.WriteString(hidden)
		} else {
			b.WriteByte(text[0])
		}
		text = text[max(found, 1):]
	}
	return b.String()
}

// escape gives s as it stands between the quotes of %q.
func escape(s string) string {
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}

func commonPrefix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func outsideBase64(r rune) bool {
	return r > unicode.MaxASCII || r != '-' && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}
