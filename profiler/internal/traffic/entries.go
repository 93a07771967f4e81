package traffic

import (
	"fmt"
	"io"

	"commlens/profiler/internal/units"
)

// entryCounter fails once more than MaxEntries lines with a digit above 0 have
// passed, give or take a header. So a matrix that is too full is refused before
// it is parsed or even held, while the zeros of a dense file cost nothing.
type entryCounter struct {
	in      io.Reader
	entries int
	counted bool // the present line
}

func (c *entryCounter) Read(buffer []byte) (int, error) {
	const headerLines = 1024
	size, err := c.in.Read(buffer)
	for _, b := range buffer[:size] {
		if b == '\n' || b == '\r' {
			c.counted = false
		} else if !c.counted && b >= '1' && b <= '9' {
			c.counted = true
			c.entries++
		}
	}
	if c.entries > MaxEntries+headerLines {
		return 0, fmt.Errorf("it has more than the limit of %s entries; keep only the heavy pairs, since where all ranks talk alike no placement is better than another",
			units.Count(MaxEntries))
	}
	return size, err
}
