package learn

import "math"

// A Curve flattens large values before they are standardised. Each keeps the sign.
type Curve string

// The curves.
const (
	Linear Curve = "linear"
	Root   Curve = "root"
	Log    Curve = "log" // of 1 + x
)

func (c Curve) apply(values, out []float32) {
	if c == Linear {
		copy(out, values)
		return
	}
	for i, v := range values {
		if size := math.Abs(float64(v)); c == Root {
			out[i] = float32(math.Copysign(math.Sqrt(size), float64(v)))
		} else {
			out[i] = float32(math.Copysign(math.Log1p(size), float64(v)))
		}
	}
}

// A Scaling gives each feature a mean of 0 and a deviation of 1, after a curve.
type Scaling struct {
	Curve   Curve     `json:"curve"`
	Means   []float32 `json:"means"`
	Factors []float32 `json:"factors"` // 0 for a feature that never varied
}

// FitScaling needs a row.
func FitScaling(rows Matrix, curve Curve) *Scaling {
	type moments struct{ sum, squares float64 }
	origin := make([]float32, rows.Columns) // sums about a row keep their precision
	curve.apply(rows.Row(0), origin)
	blocks := make([][]moments, (rows.Rows+BlockRows-1)/BlockRows)
	InBlocks(rows.Rows, func(from, to int) {
		sums, curved := make([]moments, rows.Columns), make([]float32, rows.Columns)
		for i := from; i < to; i++ {
			curve.apply(rows.Row(i), curved)
			for j, v := range curved {
				gap := float64(v) - float64(origin[j])
				sums[j] = moments{sums[j].sum + gap, sums[j].squares + gap*gap}
			}
		}
		blocks[from/BlockRows] = sums
	})
	s := &Scaling{curve, origin, make([]float32, rows.Columns)}
	for j := range origin {
		var mean, square float64
		for _, sums := range blocks {
			mean, square = mean+sums[j].sum/float64(rows.Rows), square+sums[j].squares/float64(rows.Rows)
		}
		if s.Means[j] += float32(mean); square-mean*mean > 1e-60 {
			s.Factors[j] = float32(1 / math.Sqrt(square-mean*mean))
		}
	}
	return s
}

// farthest bounds a value far outside those that were fitted, so that no later sum overflows.
const farthest = 1e4

// Scale fills out with a scaled row.
func (s *Scaling) Scale(row, out []float32) {
	s.Curve.apply(row, out)
	means, factors := s.Means[:len(out)], s.Factors[:len(out)]
	for j, v := range out {
		if v = (v - means[j]) * factors[j]; v > farthest {
			v = farthest
		} else if v < -farthest {
			v = -farthest
		}
		out[j] = v
	}
}

// Apply returns scaled rows.
func (s *Scaling) Apply(rows Matrix) Matrix { return MapRows(rows, rows.Columns, s.Scale) }

// Check reports whether a scaling from a file fits so many features.
func (s *Scaling) Check(features int) error {
	if len(s.Means) != features || len(s.Factors) != features || s.Curve != Linear && s.Curve != Root && s.Curve != Log {
		return ErrShape
	}
	return nil
}
