// Package neural holds the multilayer perceptron and the one-dimensional convolutional network.
package neural

import (
	"math"
	"math/rand/v2"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/kernel"
)

// A Shape is a network's design.
type Shape struct {
	Features int   `json:"features"`
	Classes  int   `json:"classes"`
	Hidden   []int `json:"hidden"` // the sizes of dense layers with ReLU
	// Convolves puts two convolutions before them, each of 16 linear filters three wide, and each followed by max-pooling in pairs.
	Convolves bool `json:"convolves"`
}

// A Network ends in a softmax.
type Network struct {
	Shape
	// Weights has, for each layer, a row for each input and then the biases, all padded to whole groups.
	Weights learn.Matrix `json:"weights"`
}

type activation uint8

const (
	none activation = iota
	rectified
	pooled
)

// A layer slides a window over its input. A batch's rows lie end to end, so a dense layer has one window for each row.
type layer struct {
	window, step, windowsPerRow int
	outputs                     int // of each window, without padding
	then                        activation
	at                          int // where its weights start
}

func (l *layer) width() int { return kernel.Padded(l.outputs) }
func (l *layer) size() int  { return (l.window + 1) * l.width() }

// part returns a layer's matrix and biases among all weights, or their gradients.
func (l *layer) part(all []float32) (matrix kernel.View, biases []float32) {
	own := all[l.at : l.at+l.size()]
	return kernel.Dense(own, l.window, l.width()), own[l.window*l.width():]
}

func (s *Shape) layers() (layers []layer, weights int) {
	add := func(l layer) {
		l.at = weights
		layers, weights = append(layers, l), weights+l.size()
	}
	window, step := s.Features, s.Features
	if s.Convolves {
		// Zeros after each row keep the positions that the dense layer reads from seeing the next.
		const filters, taps, shrink = kernel.Group, 3, 4
		read := (s.Features + shrink - 1) / shrink
		length := shrink * (read + 2)
		add(layer{window: taps, step: 1, windowsPerRow: length, outputs: filters, then: pooled})
		add(layer{window: taps * filters, step: filters, windowsPerRow: length / 2, outputs: filters, then: pooled})
		window, step = read*filters, length/shrink*filters
	}
	for _, size := range s.Hidden {
		add(layer{window: window, step: step, windowsPerRow: 1, outputs: size, then: rectified})
		window, step = kernel.Padded(size), kernel.Padded(size)
	}
	add(layer{window: window, step: step, windowsPerRow: 1, outputs: s.Classes})
	return layers, weights
}

// newNetwork draws weights as Glorot does. Those of padding stay 0, and so do its outputs.
func newNetwork(shape Shape, random *rand.Rand) *Network {
	layers, weights := shape.layers()
	n := &Network{shape, learn.NewMatrix(1, weights)}
	for _, l := range layers {
		matrix, _ := l.part(n.Weights.Values)
		bound := float32(math.Sqrt(6 / float64(l.window+l.outputs)))
		for input := range l.window {
			for output := range l.outputs {
				matrix.Values[input*matrix.RowStep+output] = bound * (2*random.Float32() - 1)
			}
		}
	}
	return n
}

// A pass holds a batch's values at each layer.
type pass struct {
	*Network
	layers []layer
	rows   int
	inputs [][]float32 // of each layer
	sums   [][]float32 // its outputs, before any pooling
}

func (n *Network) newPass(mostRows int) *pass {
	p := &pass{Network: n}
	p.layers, _ = n.layers()
	for i, l := range p.layers {
		if i > 0 && p.layers[i-1].then == rectified {
			p.inputs = append(p.inputs, p.sums[i-1])
		} else {
			p.inputs = append(p.inputs, make([]float32, mostRows*l.windowsPerRow*l.step+l.window))
		}
		p.sums = append(p.sums, make([]float32, mostRows*l.windowsPerRow*l.width()))
	}
	return p
}

func (p *pass) windows(i int, values []float32) kernel.View {
	l := &p.layers[i]
	return kernel.View{Values: values, Rows: p.rows * l.windowsPerRow, Columns: l.window, RowStep: l.step, Step: 1}
}

// forward returns the classes' shares for some rows, padded to whole groups.
func (p *pass) forward(rows learn.Matrix) learn.Matrix {
	p.rows = rows.Rows
	for i := range rows.Rows {
		copy(p.inputs[0][i*p.layers[0].windowsPerRow*p.layers[0].step:], rows.Row(i))
	}
	var sums learn.Matrix
	for i, l := range p.layers {
		in := p.windows(i, p.inputs[i])
		matrix, biases := l.part(p.Weights.Values)
		sums = learn.Matrix{Rows: in.Rows, Columns: l.width(), Values: p.sums[i][:in.Rows*l.width()]}
		kernel.Product(sums.View(), kernel.Repeated(biases, in.Rows), in, matrix)
		switch l.then {
		case rectified:
			kernel.Rectify(sums.Values)
		case pooled:
			kernel.Pool(p.inputs[i+1][:len(sums.Values)/2], sums.Values)
		case none:
		}
	}
	for i := range rows.Rows {
		learn.Softmax(sums.Row(i)[:p.Classes])
	}
	return sums
}

// Predict is that of a learn.Classifier.
func (n *Network) Predict(rows learn.Matrix) learn.Matrix {
	const batch = 128
	shares := learn.NewMatrix(rows.Rows, n.Classes)
	learn.InBlocks(rows.Rows, func(from, to int) {
		p := n.newPass(min(batch, to-from))
		for ; from < to; from += batch {
			padded := p.forward(rows.Slice(from, min(from+batch, to)))
			for i := range padded.Rows {
				copy(shares.Row(from+i), padded.Row(i))
			}
		}
	})
	return shares
}

// Limits on a hidden layer's size, and on their number.
const (
	MaxHidden = 4096
	MaxLayers = 16
)

// Check is that of a learn.Classifier.
func (n *Network) Check(features, classes int) error {
	for _, size := range n.Hidden {
		if size < 1 || size > MaxHidden {
			return learn.ErrShape
		}
	}
	if _, weights := n.layers(); n.Features != features || n.Classes != classes || len(n.Hidden) > MaxLayers || weights != len(n.Weights.Values) {
		return learn.ErrShape
	}
	return nil
}
