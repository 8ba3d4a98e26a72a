package mos

import (
	"fmt"

	"github.com/qoescope/qoescope/internal/table"
)

// ratingWords are those of ITU-T P.800, and of the radio paper.
var ratingWords = map[string]float64{"bad": 1, "verypoor": 1, "poor": 2, "fair": 3, "average": 3, "good": 4, "excellent": 5}

// RatingOf takes a cell, and what came of reading it as a number. It lets NaN pass, which is an empty cell.
func RatingOf(cell string, number float64, err error) (float64, error) {
	if err != nil {
		if number = ratingWords[table.Fold(cell)]; number == 0 {
			return 0, fmt.Errorf("%q is not a rating; give 1 to 5, or bad, poor, fair, good or excellent", cell)
		}
	}
	if number < 1 || number > 5 {
		return 0, fmt.Errorf("%v is outside 1 to 5; rescale the ratings so that 1 is bad and 5 excellent", number)
	}
	return number, nil
}
