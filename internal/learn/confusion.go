package learn

// A Confusion counts rows by their true class, and then their predicted one.
type Confusion [][]int

// NewConfusion returns a matrix of zeros.
func NewConfusion(classes int) Confusion {
	c := make(Confusion, classes)
	for i := range c {
		c[i] = make([]int, classes)
	}
	return c
}

// Add counts predictions against their labels.
func (c Confusion) Add(labels []int, shares Matrix) {
	for i, label := range labels {
		c[label][Best(shares.Row(i))]++
	}
}

// Scores are of one class, or the mean over classes.
type Scores struct{ Precision, Recall, F1 float64 }

// Class returns a class's scores, and how many rows have it. A share of no rows is 0.
func (c Confusion) Class(class int) (s Scores, rows int) {
	predicted := 0
	for other := range c {
		rows, predicted = rows+c[class][other], predicted+c[other][class]
	}
	right := float64(c[class][class])
	return Scores{right / float64(max(predicted, 1)), right / float64(max(rows, 1)), 2 * right / float64(max(rows+predicted, 1))}, rows
}

// Macro returns the mean over the classes that have rows.
func (c Confusion) Macro() (mean Scores) {
	var classes float64
	for class := range c {
		if s, rows := c.Class(class); rows > 0 {
			mean, classes = Scores{mean.Precision + s.Precision, mean.Recall + s.Recall, mean.F1 + s.F1}, classes+1
		}
	}
	return Scores{mean.Precision / classes, mean.Recall / classes, mean.F1 / classes}
}

// Accuracy returns the share of rows that are right.
func (c Confusion) Accuracy() float64 {
	right := 0
	for class := range c {
		right += c[class][class]
	}
	return float64(right) / float64(c.Rows())
}

// Rows returns how many were counted.
func (c Confusion) Rows() (all int) {
	for class := range c {
		_, rows := c.Class(class)
		all += rows
	}
	return all
}
