package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/qoescope/qoescope/internal/cli"
	"github.com/qoescope/qoescope/internal/service"
)

const (
	input   = "input.pcap"
	toFlows = "--by flow -o out/flows.csv"
)

var (
	small   = mix{"one subscriber for each capture", 1, 1 << 18, 1}
	whole   = mix{"whole packets", 2_500_000, 1 << 18, 1}
	headers = mix{"128 bytes of each packet", 5_000_000, 128, 1}
)

func (b *bench) createMix(plan mix) (megabytes float64, err error) {
	return b.create(input, func(out io.Writer) error { return b.mixer.write(out, plan) })
}

func (b *bench) ours(name, args string) command {
	return command{cmp.Or(name, strings.Split(args, " --label")[0]), append([]string{b.binary}, strings.Fields(args)...), strings.HasPrefix(args, "tier") || strings.Contains(args, " evaluate ")}
}

func (b *bench) peers() error {
	fmt.Print("\n| Input | Program | Seconds | Times ours | Peak MB |\n|---|---|--:|--:|--:|\n")
	commands := []command{
		b.ours("qoescope", "analyze "+input+" "+toFlows),
		{name: "nfpcapd", args: strings.Fields("nfpcapd -r " + input + " -w out")},
		{name: "argus", args: strings.Fields("argus -X -r " + input + " -w out/flows.argus")},
		{name: "ndpiReader", args: strings.Fields("ndpiReader -i " + input + " -q -C out/flows.csv")},
	}
	for _, plan := range []mix{whole, headers, small} {
		megabytes, err := b.createMix(plan)
		if err != nil {
			return err
		}
		costs, err := b.measure(commands...)
		if err != nil {
			return err
		}
		title := fmt.Sprintf("%s, %.0f MB", plan.name, megabytes)
		for i, c := range costs {
			fmt.Printf("| %s | %s | %.3f | %.1f | %d |\n", title, commands[i].name, c.took.Seconds(), c.took.Seconds()/costs[0].took.Seconds(), c.peakMB)
			title = ""
		}
	}
	return nil
}

func (b *bench) memory() error {
	fmt.Print("\n| Input | MB | Summary: seconds | Peak MB | Flows as CSV: seconds | Peak MB |\n|---|--:|--:|--:|--:|--:|\n")
	rounds := func(n int) func(io.Writer) error {
		return func(out io.Writer) error { return b.mixer.write(out, mix{"", headers.packets, headers.snapLength, n}) }
	}
	for _, test := range []struct {
		name  string
		write func(io.Writer) error
	}{
		{headers.name, rounds(1)},
		{"the same, ten times in a row", rounds(10)},
	} {
		megabytes, err := b.create(input, test.write)
		if err != nil {
			return err
		}
		costs, err := b.measure(b.ours("summary", "analyze "+input), b.ours("flows", "analyze "+input+" "+toFlows))
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.0f | %.2f | %d | %.2f | %d |\n", test.name, megabytes, costs[0].took.Seconds(), costs[0].peakMB, costs[1].took.Seconds(), costs[1].peakMB)
	}
	return nil
}

func writeConditions(out io.Writer) (err error) {
	random := rand.New(rand.NewPCG(1, 2))
	_, err = fmt.Fprintln(out, "service,rtt_ms,loss,throughput_kbps")
	for i := 0; i < 1_000_000 && err == nil; i++ {
		_, err = fmt.Fprintf(out, "%v,%.1f,%.4f,%d\n", service.Service(i%int(service.Control)), 300*random.Float64(), random.Float64()/20, random.IntN(50000))
	}
	return err
}

func (b *bench) interfaces() error {
	_, mixErr := b.createMix(whole)
	_, tableErr := b.create("million-rows.csv", writeConditions)
	_, err := b.measureOnce(command{name: "converting", args: []string{"sh", "-c", "editcap -F pcapng $0 input.pcapng && zstd -q $0 && gzip -1 -k $0 && sync", input}})
	if err := errors.Join(mixErr, tableErr, err); err != nil {
		return err
	}
	var commands []command
	for _, args := range []string{
		"", " --by subscriber", " --by page --format csv", " --by app", " --by service --interval 10s", " --by flow",
		" --by flow --format csv", " --by flow --format jsonl", " --by flow --format parquet", "ng", ".zst", ".gz",
	} {
		commands = append(commands, b.ours("", "analyze "+input+args))
	}
	commands = append(commands, command{name: "cat input.pcap \\| analyze -", args: []string{"sh", "-c", `cat $1 | "$0" analyze -`, b.binary, input}})
	for _, args := range []string{
		"tier label input.pcap -o out/tiers.csv",
		"service features input.pcap -o out/flows.csv", "service train input.pcap -o services.model", "service predict input.pcap -o out/flows.csv", "service evaluate input.pcap",
		"analyze input.pcap --service-model services.model", "mos predict million-rows.csv --format csv", "mos sensitivity", "--version",
	} {
		commands = append(commands, b.ours("", args))
	}
	return b.list(commands...)
}

// list times commands that have no peer.
func (b *bench) list(commands ...command) error {
	costs, err := b.measure(commands...)
	fmt.Print("\n| Command | Seconds | Peak MB |\n|---|--:|--:|\n")
	for i, c := range costs {
		fmt.Printf("| `%s` | %.3f | %d |\n", commands[i].name, c.took.Seconds(), c.peakMB)
	}
	return err
}

// profile runs the command line in this process, since the program has no profiler of its own.
func (b *bench) profile(path string) error {
	var inputs []string
	for _, plan := range []mix{whole, headers} {
		if _, err := b.create(plan.name, func(out io.Writer) error { return b.mixer.write(out, plan) }); err != nil {
			return err
		}
		inputs = append(inputs, b.path(plan.name))
	}
	if _, err := b.create("scan", func(out io.Writer) error { return writeFlood(out, 200_000) }); err != nil {
		return err
	}
	inputs = append(inputs, b.path("scan"))
	b.mixer = nil // so that the collector has only the program's memory to scan
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	err = pprof.StartCPUProfile(file)
	for _, capture := range slices.Repeat(inputs, 4*b.runs) {
		if os.Args = []string{"qoescope", "analyze", capture, "--by", "flow", "-o", b.path("flows.csv")}; cli.Main() != 0 {
			err = errors.New("analyze failed")
		}
	}
	pprof.StopCPUProfile()
	return errors.Join(err, file.Close())
}
