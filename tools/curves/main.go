// Command curves rebuilds the default MOS curves. It rates a grid of networks with
// the reference models, and fits equations 5 and 7 to those ratings.
//
// Usage, from the repository's root: go run ./tools/curves
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/service"
)

const output = "internal/mos/default.model"

func main() {
	model := fit()
	for s := range service.Control {
		fmt.Printf("%-16s RMSE %.2f\n", s, model.Description.Scores["rmse_"+s.String()])
	}
	var file bytes.Buffer
	if err := model.Write(&file); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(output, file.Bytes(), 0o644); err != nil {
		log.Fatal(err)
	}
}

func fit() *mos.Model {
	model := &mos.Model{}
	d := &model.Description
	d.Method, d.TrainedOn, d.Scores = "least-squares", "reference ratings computed from public models; no person's ratings", map[string]float64{}
	for s, r := range references() {
		ratings := r.ratings()
		curve := mos.FitReference(ratings, r.needKbps)
		model.Curves[s] = curve
		d.Rows += len(ratings)
		d.Scores["rmse_"+service.Service(s).String()] = curve.RMSE(ratings)
	}
	return model
}

// A level is a value of one metric, and how much it weighs. Common values weigh most, since
// the equations can't follow every interaction and should be right where networks are.
type level struct{ value, weight float64 }

var (
	rtts   = []level{{0.01, 3}, {0.03, 4}, {0.06, 4}, {0.09, 3}, {0.14, 2}, {0.2, 1.5}, {0.3, 1}, {0.45, 1}, {0.65, 1}, {1, 0.7}, {2, 0.3}}
	losses = []level{{0, 8}, {0.0005, 4}, {0.002, 3}, {0.005, 2}, {0.012, 2}, {0.025, 1.5}, {0.05, 1}, {0.08, 1}, {0.15, 0.7}, {0.3, 0.5}, {0.7, 0.5}}
	shares = []level{{1, 12}, {0.5, 2}, {0.25, 1.5}, {0.12, 1}, {0.06, 1}, {0.03, 0.7}, {0.01, 0.5}} // of the rate that is needed
)

func (r reference) ratings() (ratings []mos.Rating) {
	for _, rtt := range rtts {
		for _, loss := range losses {
			for _, share := range shares {
				n := network{rtt.value, loss.value, share.value * r.needKbps}
				ratings = append(ratings, mos.Rating{Metrics: n.metrics(), MOS: r.rate(n), Weight: rtt.weight * loss.weight * share.weight})
			}
		}
	}
	return ratings
}
