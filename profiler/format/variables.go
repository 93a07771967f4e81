package format

import "math"

// MaxValues is the most values that a variable keeps apart.
const MaxValues = 64

// Variable is one of the MPI's own MPI_T performance variables.
type Variable struct {
	Name string `msgpack:"name"`
	// Class is the standard's: counter, level, size, timer, high_watermark and so on.
	Class       string `msgpack:"class"`
	Description string `msgpack:"description"`
	// Values is the latest reading. Beyond MaxValues elements, it is their sum.
	Values []float64 `msgpack:"values"`
	// Peak is the greatest sum of any reading.
	Peak float64 `msgpack:"peak"`
}

// Sum adds up the latest reading.
func (v *Variable) Sum() (sum float64) {
	for _, value := range v.Values {
		sum += value
	}
	return sum
}

// IsSummable reports whether the variable's numbers can be added up over any job.
func (v *Variable) IsSummable() bool {
	const greatest = 1e100
	return math.Abs(v.Sum()) < greatest && math.Abs(v.Peak) < greatest
}

func (v *Variable) validate(check *validator) {
	check.within("a variable's length", len(v.Values), 1, MaxValues)
	if !v.IsSummable() {
		check.fail("the variable %q is no number", v.Name)
	}
}
