package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
)

// learners grows a table of users to the tiers paper's size, and holds out 20,000 rows.
func (b *bench) learners(users, python string) error {
	const share, columns = "0.12525", " --label cluster --ignore src_ip_numeric "
	users, usersErr := filepath.Abs(users)
	script, scriptErr := filepath.Abs("bench/learners.py")
	grow := b.ours("oversample", "tier oversample --rows 159681 -o users.csv"+columns)
	grow.args = append(grow.args, users)
	if _, err := b.measureOnce(grow); errors.Join(usersErr, scriptErr, err) != nil {
		return errors.Join(usersErr, scriptErr, err)
	}
	fmt.Print("\n| Work | Peer | Its seconds | Ours | Times ours | Its accuracy | Ours | Its peak MB | Ours |\n|---|---|--:|--:|--:|--:|--:|--:|--:|\n")
	if _, err := b.create("noise.csv", writeNoise); err != nil {
		return err
	}
	for _, work := range []struct{ name, peer, method string }{
		{"read the CSV", "pandas", "baseline"},
		{"100 trees", "scikit-learn", "forest"},
		{"one tree", "scikit-learn", "tree"},
		{"MLP (100), 20 epochs", "scikit-learn", "mlp --epochs 20 --scaling linear"},
		{"kNN (17), exact", "faiss, flat", "knn --scaling linear"},
		{onNoise, "faiss, flat", "knn --scaling linear"},
		{"boosting, 100 rounds", "LightGBM", "boost"},
	} {
		table := "users.csv"
		if work.name == onNoise {
			table = "noise.csv"
		}
		costs, err := b.measure(b.ours(work.name, "tier evaluate "+table+" --format json --holdout "+share+columns+"--method "+work.method),
			command{work.peer, []string{python, script, strings.Fields(work.method)[0], table, share}, true})
		if err != nil {
			return err
		}
		ours, theirs := costs[0], costs[1]
		var rows []struct{ Accuracy float64 }
		accuracy, err := strconv.ParseFloat(strings.TrimSpace(theirs.output), 64)
		if err := errors.Join(err, json.Unmarshal([]byte(ours.output), &rows)); err != nil {
			return err
		}
		fmt.Printf("| %s | %s | %.2f | %.2f | %.1f | %.4f | %.4f | %d | %d |\n", work.name, work.peer, theirs.took.Seconds(), ours.took.Seconds(),
			theirs.took.Seconds()/ours.took.Seconds(), accuracy, rows[len(rows)-1].Accuracy, theirs.peakMB, ours.peakMB)
	}
	return b.list(b.ours("", "tier label users.csv -o out/tiers.csv"+columns), b.ours("", "tier train users.csv -o svm.model"+columns),
		b.ours("", "tier predict users.csv --model svm.model -o out/tiers.csv"), b.ours("", "tier train users.csv --method knn -o knn.model"+columns),
		b.ours("", "model knn.model"), b.ours("", "tier train users.csv --method ripper -o out/rules.model"+columns))
}

// onNoise is the worst case of our search: no part of the rows can be skipped.
const onNoise = "kNN (17), on uniform noise"

func writeNoise(out io.Writer) (err error) {
	const rows, features = 159_681, 112
	random, line := rand.New(rand.NewPCG(1, 2)), []byte("src_ip_numeric,cluster")
	for i := range features {
		line = fmt.Appendf(line, ",f%d", i)
	}
	for row := 0; row <= rows && err == nil; row++ {
		_, err = out.Write(append(line, '\n'))
		line = fmt.Appendf(line[:0], "%d,%d", row, row%3)
		for range features {
			line = strconv.AppendInt(append(line, ','), random.Int64N(100_000), 10)
		}
	}
	return err
}
