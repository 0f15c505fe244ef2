package main

import (
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/tagwire/tagwire/internal/settings"
)

// The colours are Okabe and Ito's, which colour-blind readers can tell apart.
var (
	vermilion = color.RGBA{213, 94, 0, 255}
	blue      = color.RGBA{0, 114, 178, 255}
	green     = color.RGBA{0, 158, 115, 255}
	purple    = color.RGBA{204, 121, 167, 255}

	dashed     = []vg.Length{5, 3}
	lineStyles = map[string]draw.LineStyle{
		ours:         {Color: vermilion, Width: 2.5},
		"ucx":        {Color: blue, Width: 1.2},
		"ucx-nocma":  {Color: blue, Width: 1.2, Dashes: dashed},
		"ucx-raw":    {Color: color.Gray{80}, Width: 1.2},
		"ompi":       {Color: green, Width: 1.2},
		"ompi-nocma": {Color: green, Width: 1.2, Dashes: dashed},
		"mpich":      {Color: purple, Width: 1.2},
	}
)

// draw writes the plot of a sweep into a folder. Other results have none.
func (r result) draw(folder string) error {
	if r.Kind != bySize {
		return nil
	}
	p := r.emptyPlot()
	for _, l := range labelsIn(r.Curves) {
		var xys plotter.XYs
		for _, pt := range r.Curves[l.name] {
			xy := plotter.XY{X: float64(pt.Size), Y: pt.Value}
			if r.Test == "bw" {
				xy.Y /= 1000
			}
			xys = append(xys, xy)
		}
		line, dots, err := plotter.NewLinePoints(xys)
		if err != nil {
			return err
		}
		line.LineStyle = lineStyles[l.name]
		dots.GlyphStyle = draw.GlyphStyle{Color: line.Color, Radius: line.Width/2 + 1, Shape: draw.CircleGlyph{}}
		p.Add(line, dots)
		p.Legend.Add(l.text, line)
	}
	p.X.Min, p.X.Max = p.X.Min/1.5, p.X.Max*2
	p.Y.Min, p.Y.Max = p.Y.Min/1.3, p.Y.Max*1.1
	if r.Test == "bw" {
		p.Y.Min = 0
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	return p.Save(9*vg.Inch, 5.5*vg.Inch, filepath.Join(folder, r.Name+".png"))
}

func (r result) emptyPlot() *plot.Plot {
	p := plot.New()
	p.Title.Text = fmt.Sprintf("%s, %d ranks on %s (a cache line between the cores: %.0f ns)", testTitles[r.Test], r.Ranks, r.Lane, r.Floor)
	p.X.Label.Text, p.X.Scale = "Size", plot.LogScale{}
	p.X.Tick.Marker = powerTicks(4, func(size float64) string { return settings.FormatSize(int(size)) })
	if r.Test == "bw" {
		p.Y.Label.Text, p.Y.Tick.Marker = "GB/s (higher is better)", plot.TickerFunc(evenTicks)
	} else {
		p.Y.Label.Text, p.Y.Scale = "µs (lower is better)", plot.LogScale{}
		p.Y.Tick.Marker = powerTicks(10, decimal)
	}
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs, p.Legend.Padding = true, true, 10, 2
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{225}, color.Gray{225}
	p.Add(grid)
	return p
}

// evenTicks marks up to ten round values from zero.
func evenTicks(_, high float64) (ticks []plot.Tick) {
	step := math.Pow(10, math.Floor(math.Log10(high)))
	switch {
	case high < 2*step:
		step /= 5
	case high < 5*step:
		step /= 2
	}
	for value := 0.0; value <= high; value += step {
		ticks = append(ticks, plot.Tick{Value: value, Label: decimal(value)})
	}
	return ticks
}

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', -1, 32) }

// powerTicks marks the powers of base.
func powerTicks(base float64, text func(float64) string) plot.TickerFunc {
	return func(low, high float64) (ticks []plot.Tick) {
		for power := math.Ceil(math.Log(low) / math.Log(base)); math.Pow(base, power) <= high; power++ {
			value := math.Pow(base, power)
			ticks = append(ticks, plot.Tick{Value: value, Label: text(value)})
		}
		return ticks
	}
}
