package main

import (
	"math"
	"math/rand/v2"
)

const (
	learningRate = 0.05
	momentum     = 0.9
)

// A layer is fully connected, with tanh at its outputs. It takes a batch of
// samples at a time, laid end to end.
type layer struct {
	in, out int
	// These have a row for each output: an entry for each input, then the bias.
	weights, gradient, velocity []float32
	inputs, outputs             []float32 // of the last batch
}

func newLayer(in, out int, random *rand.Rand) *layer {
	n := out * (in + 1)
	l := &layer{in: in, out: out, weights: make([]float32, n), gradient: make([]float32, n), velocity: make([]float32, n)}
	for i := range l.weights {
		l.weights[i] = float32(random.NormFloat64() / math.Sqrt(float64(in+1)))
	}
	return l
}

func (l *layer) forward(inputs []float32) []float32 {
	l.inputs, l.outputs = inputs, make([]float32, len(inputs)/l.in*l.out)
	for i := range l.outputs {
		sample, row := i/l.out*l.in, i%l.out*(l.in+1)
		sum := l.weights[row+l.in]
		for j := range l.in {
			sum += l.weights[row+j] * inputs[sample+j]
		}
		l.outputs[i] = float32(math.Tanh(float64(sum)))
	}
	return l.outputs
}

// backward takes the slopes of the loss at the outputs, sets the gradient, and
// returns the slopes at the inputs.
func (l *layer) backward(slopes []float32) []float32 {
	clear(l.gradient)
	below := make([]float32, len(l.inputs))
	for i, output := range l.outputs {
		sample, row := i/l.out*l.in, i%l.out*(l.in+1)
		slope := slopes[i] * (1 - output*output)
		l.gradient[row+l.in] += slope
		for j := range l.in {
			l.gradient[row+j] += slope * l.inputs[sample+j]
			below[sample+j] += slope * l.weights[row+j]
		}
	}
	return below
}

func (l *layer) descend() {
	for i, g := range l.gradient {
		l.velocity[i] = momentum*l.velocity[i] - learningRate*g
		l.weights[i] += l.velocity[i]
	}
}

// fingerprint depends on every bit of every weight.
func fingerprint(network []*layer) (hash uint32) {
	for _, l := range network {
		for _, w := range l.weights {
			hash = 31*hash + math.Float32bits(w)
		}
	}
	return hash
}
