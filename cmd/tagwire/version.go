package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// release is the version of a build made with -ldflags "-X main.release=v1.2.3".
// Other builds have the version that the go command gives the module.
var release string

// A build says which tagwire this is. Its JSON names are public.
type build struct {
	Version string `json:"version"`
	Go      string `json:"go"`
	OS      string `json:"os"`
	Arch    string `json:"arch"`
}

func thisBuild() build {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return build{cmp.Or(release, module, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH}
}

func (b build) String() string { return fmt.Sprintf("%s %s %s/%s", b.Version, b.Go, b.OS, b.Arch) }

// addVersion gives every command --version. Cobra's own flag would also take -v.
func addVersion(root *cobra.Command) {
	root.PersistentFlags().Bool("version", false, "print the version")
	root.SetVersionTemplate("{{version .}}")
	eachCommand(root, func(cmd *cobra.Command) { cmd.Version = thisBuild().Version })
}

func init() { cobra.AddTemplateFunc("version", versionText) }

func versionText(cmd *cobra.Command) (string, error) {
	if f := cmd.Flag("json"); f == nil || f.Value.String() != "true" {
		return fmt.Sprintf("tagwire %v\n", thisBuild()), nil
	}
	var text strings.Builder
	err := writeJSON(&text, thisBuild())
	return text.String(), err
}
