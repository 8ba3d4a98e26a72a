package spare

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/testenv"
)

func TestNoObjectIsLentTwice(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		var pool Pool[int]
		var lent []*int
		for _, gets := range rapid.SliceOf(rapid.IntRange(-40, 40)).Draw(t, "gets and puts") {
			for ; gets > 0; gets-- {
				x := pool.Get()
				if *x != 0 {
					t.Fatal("an object in use was lent again")
				}
				*x, lent = 1, append(lent, x)
			}
			for ; gets < 0 && len(lent) > 0; gets++ {
				*lent[0] = 0
				pool.Put(lent[0])
				lent = lent[1:]
			}
		}
	})
}

func TestSteadyLoadMakesNoGarbage(t *testing.T) {
	var pool Pool[[100]byte]
	if allocations := testing.AllocsPerRun(100, func() { pool.Put(pool.Get()) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestSparesShrinkAfterAFlood(t *testing.T) {
	var pool Pool[int]
	flood := make([]*int, 10*leastKept)
	for i := range flood {
		flood[i] = pool.Get()
	}
	for _, x := range flood {
		pool.Put(x)
	}
	if len(pool.spares) > leastKept {
		t.Errorf("%d spares are kept", len(pool.spares))
	}
}
