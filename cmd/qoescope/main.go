// Command qoescope tells a network operator how good each service feels to each subscriber, and why.
package main

import (
	"os"

	"github.com/qoescope/qoescope/internal/cli"
)

func main() { os.Exit(cli.Main()) }
