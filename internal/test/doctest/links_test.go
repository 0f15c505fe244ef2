package doctest

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLinksLeadSomewhere(t *testing.T) {
	assert.Empty(t, brokenLinks(readPages(t)))
}

func TestREADMEListsEveryPage(t *testing.T) {
	pages := readPages(t)
	for _, p := range pages[1:] {
		assert.Contains(t, pages[0].links, p.name)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	p := parsePage("docs/a.md", []byte("# A `net.Conn`, too\n[1](#a-netconn-too) [2](a.md#b) [3](../go.mod) ![4](gone.png)"))
	assert.Equal(t, []string{"docs/a.md: a.md#b", "docs/a.md: gone.png"}, brokenLinks([]*page{p}))
}

// brokenLinks returns the links within the module that lack their file or heading.
func brokenLinks(pages []*page) (broken []string) {
	for _, p := range pages {
		for _, link := range p.links {
			file, heading, _ := strings.Cut(link, "#")
			target := p.name
			if file != "" {
				target = path.Join(path.Dir(p.name), file)
			}
			found := exists(target)
			if heading != "" {
				found = slices.ContainsFunc(pages, func(q *page) bool { return q.name == target && slices.Contains(q.anchors, heading) })
			}
			if !found && !strings.Contains(link, "://") {
				broken = append(broken, fmt.Sprintf("%s: %s", p.name, link))
			}
		}
	}
	return broken
}

func exists(name string) bool {
	_, err := fs.Stat(tree, path.Clean(name))
	return err == nil
}
