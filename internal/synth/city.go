package synth

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"time"
)

// A City is page loads with the KQI paper's 13 features, under its headings. A delay depends on the website, on the
// tracking area, on the phone's model and on RSRP, and on nothing else but chance. Areas that are multiples of 5 are slow.
type City struct {
	Rows, Days, Areas, Phones int
	Seed                      uint64
}

// Write writes it as CSV, from Start on.
func (c City) Write(to io.Writer) error {
	const websites, addresses, models, cellsPerArea = 10, 8, 200, 150
	out, random := bufio.NewWriter(to), rand.New(rand.NewPCG(c.Seed, 0))
	popular := func(n int) int { return int(float64(n) * random.Float64() * random.Float64()) }
	// own gives an item a fixed share from 0 to 1, which has nothing to do with its others.
	own := func(item int, trait uint64) float64 { return rand.New(rand.NewPCG(uint64(item), trait)).Float64() }
	fmt.Fprintln(out, "Date,Time,TAC,Cell ID,Longitude,Latitude,RSRP,RSRQ,Website name,Website IP,DNS IP,Phone ID,Phone Model,D_dns,D_tcp,D_req,D_res")
	for row := range c.Rows {
		at := Start.Truncate(24 * time.Hour).Add(time.Duration(float64(c.Days) * 24 * float64(time.Hour) * float64(row) / float64(c.Rows)))
		phone, website, area := popular(c.Phones), popular(websites), random.IntN(c.Areas)
		model, cell, rsrp := int(models*math.Pow(own(phone, 1), 3)), area*cellsPerArea+popular(cellsPerArea), -125+50*random.Float64()
		fmt.Fprintf(out, "%s,%d,%d,%.4f,%.4f,%.0f,%.1f,www.site%d.example,203.0.113.%d,198.51.100.%d,%d,model %d", at.Format("2006-01-02,15:04:05"), 6000+area, 100_000+cell,
			121+0.9*own(area, 2)+0.1*own(cell, 3), 31+0.9*own(area, 4)+0.1*own(cell, 5), rsrp, -19+16*random.Float64(), website, website*addresses+popular(addresses), popular(6), 500_000+phone, model)
		shared := 0.8*float64(model%2) + 0.025*(-75-rsrp)
		if area%5 == 0 {
			shared += 1.2
		}
		for label, usual := range []float64{8, 15, 40, 100} {
			fmt.Fprintf(out, ",%.0f", usual*math.Exp(shared+0.8*float64((website+label/2)%3)+0.3*random.NormFloat64()))
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}
