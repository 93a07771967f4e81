package export

// numbering gives each distinct value a number, from 0.
type numbering[T comparable] struct {
	numbers map[T]int
	values  []T
}

func (n *numbering[T]) of(value T) (number int, isNew bool) {
	number, known := n.numbers[value]
	if !known {
		if n.numbers == nil {
			n.numbers = map[T]int{}
		}
		number = len(n.values)
		n.numbers[value], n.values = number, append(n.values, value)
	}
	return number, !known
}

func (n *numbering[T]) ref(value T) uint32 {
	number, _ := n.of(value)
	return uint32(number)
}
