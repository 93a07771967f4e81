package process

// Span is the addresses from Start up to End.
type Span struct{ Start, End uint64 }

// Holds reports whether an address lies in the span.
func (s Span) Holds(address uint64) bool { return s.Start <= address && address < s.End }
