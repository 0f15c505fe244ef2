package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

func writeJSON(w io.Writer, value any) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(value)
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

// writeIndented writes a paragraph under a heading.
func writeIndented(b *bytes.Buffer, text string) { writeWrapped(b, "       ", text) }

// writeWrapped writes a paragraph beside a label, within 80 columns.
func writeWrapped(b *bytes.Buffer, label, text string) {
	const width = 80
	line := label
	for word := range strings.FieldsSeq(text) {
		if len(line) > len(label) && len(line)+1+len(word) > width {
			fmt.Fprintln(b, line)
			line = strings.Repeat(" ", len(label))
		}
		line += " " + word
	}
	fmt.Fprintln(b, line)
}
