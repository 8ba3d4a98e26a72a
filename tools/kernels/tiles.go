package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A tile is the part of a result that is kept in registers: some rows of some vectors.
type tile struct {
	manhattan     bool
	vectorBytes   int
	rows, vectors int
}

func (g generator) tiles() {
	for _, rows := range []int{6, 1} {
		for vectors := 1; vectors <= 4; vectors++ {
			g.tile(tile{false, 64, rows, vectors})
		}
		g.tile(tile{false, 32, rows, 2})
	}
	for _, rows := range []int{4, 1} { // differences need registers of their own
		g.tile(tile{true, 64, rows, 1})
		g.tile(tile{true, 64, rows, 4})
		g.tile(tile{true, 32, rows, 2})
	}
}

func (g generator) begin(name, signature string) {
	g.Function(name)
	g.Attributes(attr.NOSPLIT)
	g.Pragma("noescape")
	g.SignatureExpr(signature)
}

func (g generator) end() {
	g.VZEROUPPER()
	g.RET()
}

func (g generator) load(parameter string) reg.Register { return g.Load(g.Param(parameter), g.GP64()) }

func (g generator) copyOf(r reg.Register) reg.Register {
	duplicate := g.GP64()
	g.MOVQ(r, duplicate)
	return duplicate
}

// repeat emits a loop that runs count times, which must be 1 or more.
func (g generator) repeat(label string, count reg.Register, body func()) {
	g.Label(label)
	body()
	g.DECQ(count)
	g.JNZ(operand.LabelRef(label))
}

// tile emits a kernel that fills a column of tiles. Its steps are in bytes.
func (g generator) tile(t tile) {
	vector, name, set := g.YMM, "product", "AVX2"
	if t.vectorBytes == 64 {
		vector, set = g.ZMM, "AVX512"
	}
	if t.manhattan {
		name = "manhattan"
	}
	g.begin(fmt.Sprintf("%s%dx%d%s", name, t.rows, t.vectors*t.vectorBytes/4, set), "func(c, start, a, b *float32, cStep, startStep, aRowStep, aStep, bStep, depth, tiles int)")
	c, start, top, aRowStep, aStep, bStep := g.load("c"), g.load("start"), g.load("a"), g.load("aRowStep"), g.load("aStep"), g.load("bStep")
	magnitude := vector()
	if t.manhattan {
		bits, lane := g.GP32(), g.XMM()
		g.MOVL(operand.U32(1<<31-1), bits)
		g.VMOVD(bits, lane)
		g.VPBROADCASTD(lane, magnitude)
	}
	sums := make([][]reg.VecVirtual, t.rows)
	eachSum := func(at reg.Register, step string, move func(place operand.Mem, sum reg.VecVirtual)) {
		bytes := g.load(step)
		for _, row := range sums {
			for v, sum := range row {
				move(operand.Mem{Base: at, Disp: v * t.vectorBytes}, sum)
			}
			g.ADDQ(bytes, at)
		}
	}
	for i := range sums {
		for range t.vectors {
			sums[i] = append(sums[i], vector())
		}
	}
	g.repeat("tile", g.load("tiles"), func() {
		eachSum(start, "startStep", func(place operand.Mem, sum reg.VecVirtual) { g.VMOVUPS(place, sum) })
		var threes []reg.Register // one pointer reaches three rows of a
		for row := range t.rows {
			if row%3 == 0 {
				threes = append(threes, g.copyOf(top))
			}
			g.ADDQ(aRowStep, top)
		}
		b := g.load("b")
		g.repeat("depth", g.load("depth"), func() {
			others := make([]reg.VecVirtual, t.vectors)
			for v := range others {
				others[v] = vector()
				g.VMOVUPS(operand.Mem{Base: b, Disp: v * t.vectorBytes}, others[v])
			}
			for row := range t.rows {
				place, value := operand.Mem{Base: threes[row/3]}, vector()
				if row%3 > 0 {
					place.Index, place.Scale = aRowStep, uint8(row%3)
				}
				g.VBROADCASTSS(place, value)
				for v, sum := range sums[row] {
					if !t.manhattan {
						g.VFMADD231PS(others[v], value, sum)
						continue
					}
					difference := vector()
					g.VSUBPS(others[v], value, difference)
					g.VANDPS(magnitude, difference, difference)
					g.VADDPS(difference, sum, sum)
				}
			}
			for _, a := range threes {
				g.ADDQ(aStep, a)
			}
			g.ADDQ(bStep, b)
		})
		eachSum(c, "cStep", func(place operand.Mem, sum reg.VecVirtual) { g.VMOVUPS(sum, place) })
	})
	g.end()
}
