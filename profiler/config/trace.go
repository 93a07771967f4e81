package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

func parseTraceLimit(c *Config, value string) error {
	value = strings.ToLower(strings.TrimSpace(value))
	number := strings.TrimRight(value, "kmgtib ")
	size, err := strconv.ParseFloat(number, 64)
	if unit := strings.TrimSpace(value[len(number):]); unit != "" && unit != "b" {
		// A bare letter is a power of 1024, as schedulers read it.
		base := map[string]float64{"": 1024, "i": 1024, "ib": 1024, "b": 1000}[unit[1:]]
		size *= math.Pow(base, float64(strings.Index("kmgt", unit[:1])+1))
	}
	if err != nil || !(size >= 4<<10) {
		return errors.New("expected a size of 4KiB or more, such as 200MB or 8GiB")
	}
	c.TraceLimit = uint64(min(size, 1<<62))
	return nil
}
