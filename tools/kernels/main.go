// Command kernels generates the assembly of internal/learn/kernel.
//
// Usage, from the repository's root: go run ./tools/kernels
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
)

const folder = "internal/learn/kernel"

func main() {
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), text, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// A generator is avo's context, with what our kernels share.
type generator struct{ *build.Context }

func generate() (map[string][]byte, error) {
	g := generator{build.NewContext()}
	g.tiles()
	g.vectors()
	g.distances()
	file, err := g.Result()
	if err == nil {
		err = pass.Compile.Execute(file)
	}
	if err != nil {
		return nil, err
	}
	config := printer.Config{Name: "tools/kernels", Pkg: "kernel"}
	files := map[string][]byte{}
	for name, p := range map[string]printer.Printer{"generated_amd64.s": printer.NewGoAsm(config), "generated_amd64.go": printer.NewStubs(config)} {
		if files[name], err = p.Print(file); err != nil {
			return nil, err
		}
	}
	return files, nil
}
