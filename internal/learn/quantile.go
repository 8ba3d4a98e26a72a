package learn

// Quantile goes linearly between sorted values, as spreadsheets do. It is 0 of none.
func Quantile[T float32 | float64](sorted []T, share float64) T {
	if len(sorted) == 0 {
		return 0
	}
	place := share * float64(len(sorted)-1)
	below := int(place)
	low, high := float64(sorted[below]), float64(sorted[min(below+1, len(sorted)-1)])
	return T(low + (place-float64(below))*(high-low))
}
