package main

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/tagwire/tagwire/internal/settings"
)

type settingInfo struct {
	Name     string `json:"name"`
	Value    string `json:"value"`
	Set      bool   `json:"set"`
	Default  string `json:"default"`
	Help     string `json:"help"`
	Secret   bool   `json:"secret"`
	Launcher bool   `json:"set_by_launcher"`
}

func gatherSettings() (all []settingInfo) {
	for _, s := range settings.All() {
		all = append(all, settingInfo{
			Name: s.Name, Value: s.Value(), Set: s.IsSet(), Default: s.Default,
			Help: s.Help, Secret: s.Secret, Launcher: s.Launcher,
		})
	}
	return all
}

func (s settingInfo) writeText(b *bytes.Buffer) {
	origin := "default"
	switch {
	case s.Launcher:
		origin = "a launcher sets it"
	case s.Set:
		origin = "default: " + cmp.Or(s.Default, "unset")
	}
	fmt.Fprintf(b, "  %s = %s  (%s)\n", s.Name, cmp.Or(s.Value, "unset"), origin)
	writeIndented(b, s.Help)
}
