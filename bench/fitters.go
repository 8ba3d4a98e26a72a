package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
)

// writeRatings gives whole grades, with noise, about a curve of equations 5 and 7.
func writeRatings(out io.Writer, n int) (err error) {
	random := rand.New(rand.NewPCG(1, 2))
	_, err = fmt.Fprintln(out, "service,rtt_ms,loss,throughput_kbps,rating")
	for i := 0; i < n && err == nil; i++ {
		rtt, loss, kbps := 500*random.Float64(), random.Float64()*random.Float64()/10, 200*math.Pow(40, random.Float64())
		score := 1 + 3.7*math.Exp(-(0.4*math.Expm1(rtt/700)+loss/(loss+0.05)+0.3*math.Log10(8000/kbps)))
		_, err = fmt.Fprintf(out, "on_demand_video,%.1f,%.4f,%.0f,%.0f\n", rtt, loss, kbps, min(max(score+0.5*random.NormFloat64(), 1), 5))
	}
	return err
}

// fitters times ten folds of least squares against SciPy's.
func (b *bench) fitters(python string) error {
	script, err := filepath.Abs("bench/fitters.py")
	if err != nil {
		return err
	}
	fmt.Print("\n| Ratings | SciPy's seconds | Ours | Times ours | Its RMSE | Ours | Cross-entropy's seconds | Our peak MB |\n|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, n := range []int{1000, 100_000, 1_000_000} {
		if _, err := b.create("ratings.csv", func(out io.Writer) error { return writeRatings(out, n) }); err != nil {
			return err
		}
		const evaluate = "mos evaluate ratings.csv --format json --method "
		costs, err := b.measure(command{"SciPy", []string{python, script, "ratings.csv"}, true}, b.ours("least squares", evaluate+"least-squares"), b.ours("cross-entropy", evaluate+"cross-entropy"))
		if err != nil {
			return err
		}
		theirs, ours := costs[0], costs[1]
		var rows []struct{ RMSE float64 }
		rmse, err := strconv.ParseFloat(strings.TrimSpace(theirs.output), 64)
		if err := errors.Join(err, json.Unmarshal([]byte(ours.output), &rows)); err != nil {
			return err
		}
		fmt.Printf("| %d | %.2f | %.2f | %.1f | %.4f | %.4f | %.2f | %d |\n", n, theirs.took.Seconds(), ours.took.Seconds(), theirs.took.Seconds()/ours.took.Seconds(),
			rmse, rows[len(rows)-1].RMSE, costs[2].took.Seconds(), ours.peakMB)
	}
	return nil
}
