package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
)

// The KQI paper's scale.
const cityRows, cityDays = 729_294, 31

// writeNumbers has 11 features beside the date and the time, all uniform and all bearing on the delays alike, so that no weight lets the search skip rows.
func writeNumbers(to io.Writer) error {
	out, random := bufio.NewWriter(to), rand.New(rand.NewPCG(1, 2))
	fmt.Fprintln(out, "time,x1,x2,x3,x4,x5,x6,x7,x8,x9,x10,x11,dns_ms,tcp_ms,get_ms,response_ms")
	for row := range cityRows {
		fmt.Fprintf(out, "%d", synth.Start.Add(-12*time.Hour).Unix()+int64(row)*cityDays*86400/cityRows)
		sum := 0.0
		for range 11 {
			x := random.Float64()
			sum += x
			fmt.Fprintf(out, ",%.4f", x)
		}
		for range 4 {
			fmt.Fprintf(out, ",%.0f", 20*(sum+random.Float64()))
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

// pages times the last window of a month: the neighbours of its every row, and then of the next day's.
func (b *bench) pages(python string) error {
	script, err := filepath.Abs("bench/kqi.py")
	_, cityErr := b.create("city.csv", synth.City{Rows: cityRows, Days: cityDays, Areas: 100, Phones: 88_594}.Write)
	_, numbersErr := b.create("numbers.csv", writeNumbers)
	if err := errors.Join(err, cityErr, numbersErr); err != nil {
		return err
	}
	fmt.Print("\n| Features | faiss's search: seconds | Our whole command | Times ours | Our peak MB |\n|---|--:|--:|--:|--:|\n")
	for _, work := range []struct{ name, table, flags string }{{"the paper's 13", "city.csv", ""}, {"13 numbers", "numbers.csv", " --weights equal"}} {
		costs, err := b.measure(command{"faiss", []string{python, script, work.table}, true}, b.ours(work.name, "kqi evaluate "+work.table+" --method mlknn --days 1"+work.flags))
		if err != nil {
			return err
		}
		theirs, err := time.ParseDuration(strings.TrimSpace(costs[0].output) + "s")
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.1f | %.1f | %.1f | %d |\n", work.name, theirs.Seconds(), costs[1].took.Seconds(), theirs.Seconds()/costs[1].took.Seconds(), costs[1].peakMB)
	}
	var commands []command
	for _, args := range []string{"rank city.csv", "evaluate city.csv --method mlknn --weights equal --days 1", "train city.csv -o city.model", "predict city.csv --model city.model -o out/risks.csv", "forecast city.csv"} {
		commands = append(commands, b.ours("", "kqi "+args))
	}
	return b.list(commands...)
}
