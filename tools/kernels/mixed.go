package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	notEqual     = operand.U8(4)
	panelVectors = 8
)

// mixed emits the distances from a query to 64 points. addGap adds a numeric column's weighted gap to a sum.
func (g generator) mixed(name string, addGap func(gap, weight, sum reg.VecVirtual)) {
	g.begin(name, "func(out *[64]float32, panel, query, weights *float32, numeric, nominal int, start, limit float32) uint64")
	panel, query, weights := operand.Mem{Base: g.load("panel")}, operand.Mem{Base: g.load("query")}, operand.Mem{Base: g.load("weights")}
	var sums [panelVectors]reg.VecVirtual
	for i := range sums {
		sums[i] = g.spread("start")
	}
	columns := func(count string, add func(points operand.Mem, value, weight, sum reg.VecVirtual)) {
		left := g.load(count)
		g.TESTQ(left, left)
		g.JZ(operand.LabelRef("after_" + count))
		g.repeat(count, left, func() {
			value, weight := g.YMM(), g.YMM()
			g.VBROADCASTSS(query, value)
			g.VBROADCASTSS(weights, weight)
			for i, sum := range sums {
				add(panel.Offset(i*vectorBytes), value, weight, sum)
			}
			g.ADDQ(operand.U32(panelVectors*vectorBytes), panel.Base)
			g.ADDQ(operand.U8(4), query.Base)
			g.ADDQ(operand.U8(4), weights.Base)
		})
		g.Label("after_" + count)
	}
	columns("numeric", func(points operand.Mem, value, weight, sum reg.VecVirtual) {
		gap := g.YMM()
		g.VSUBPS(points, value, gap)
		addGap(gap, weight, sum)
	})
	columns("nominal", func(points operand.Mem, value, weight, sum reg.VecVirtual) {
		differs := g.YMM()
		g.VCMPPS(notEqual, points, value, differs)
		g.VANDPS(weight, differs, differs)
		g.VADDPS(differs, sum, sum)
	})
	out := operand.Mem{Base: g.load("out")}
	for i, sum := range sums {
		g.VMOVUPS(sum, out.Offset(i*vectorBytes))
	}
	g.returnMarks(func(i int) reg.VecVirtual { return sums[i] })
}

// toBox emits the distance from a query to a box.
func (g generator) toBox(name string, addGap func(gap, weight, sum reg.VecVirtual)) {
	g.begin(name, "func(query, low, high, caps, weights *float32, groups int) float32")
	zero, sum := g.zero(), g.zero()
	g.overVectors(func(at []operand.Mem) {
		query, gap := g.read(at[0]), g.read(at[1])
		g.VSUBPS(query, gap, gap)
		g.VSUBPS(at[2], query, query)
		g.VMAXPS(query, gap, gap)
		g.VMAXPS(zero, gap, gap)
		g.VMINPS(at[3], gap, gap)
		addGap(gap, g.read(at[4]), sum)
	}, list{"query", 1}, list{"low", 1}, list{"high", 1}, list{"caps", 1}, list{"weights", 1})
	total, other := g.XMM(), g.XMM()
	g.VEXTRACTF128(operand.U8(1), sum, total)
	g.VADDPS(sum.AsX(), total, total)
	g.VMOVHLPS(total, total, other)
	g.VADDPS(other, total, total)
	g.VMOVSHDUP(total, other)
	g.VADDSS(other, total, total)
	place, err := g.ReturnIndex(0).Resolve()
	if err != nil {
		panic(err) // the signature lacks it
	}
	g.VMOVSS(total, place.Addr)
	g.end()
}

func (g generator) distances() {
	square := func(gap, weight, sum reg.VecVirtual) {
		g.VMULPS(gap, gap, gap)
		g.VFMADD231PS(gap, weight, sum)
	}
	size := func(gap, weight, sum reg.VecVirtual) {
		negated := g.zero()
		g.VSUBPS(gap, negated, negated)
		g.VMAXPS(negated, gap, gap)
		g.VFMADD231PS(gap, weight, sum)
	}
	g.mixed("mixedSquaresAVX2", square)
	g.mixed("mixedGapsAVX2", size)
	g.toBox("boxSquaresAVX2", square)
	g.toBox("boxGapsAVX2", size)
}
