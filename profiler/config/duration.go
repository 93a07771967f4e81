package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

var timeUnits = strings.NewReplacer("seconds", "s", "second", "s", "secs", "s", "sec", "s",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h", "hrs", "h", "hr", "h",
	"days", "d", "day", "d")

// ParseDuration reads every length of time that a user gives, in a setting, a flag or
// a request: 1.5 (seconds), 200ms, 5 min, 1h30m or 7d. None is negative.
func ParseDuration(text string) (time.Duration, bool) {
	text = timeUnits.Replace(strings.ToLower(strings.Join(strings.Fields(text), "")))
	number, unit := text, time.Second
	if days, ok := strings.CutSuffix(text, "d"); ok {
		number, unit = days, 24*time.Hour
	}
	if value, err := strconv.ParseFloat(number, 64); err == nil {
		if ns := math.Round(value * float64(unit)); ns >= 0 && ns < math.MaxInt64 {
			return time.Duration(ns), true
		}
		return 0, false
	}
	length, err := time.ParseDuration(text)
	return length, err == nil && length >= 0
}

// Duration is a flag's value that ParseDuration reads.
type Duration time.Duration

// Set reads the flag.
func (d *Duration) Set(text string) error {
	length, ok := ParseDuration(text)
	if !ok {
		return errors.New("expected a time such as 200ms, 10s or 5m")
	}
	*d = Duration(length)
	return nil
}

// Type names the value in the help.
func (d *Duration) Type() string { return "time" }

// String is empty for 0, so that the help gives no default.
func (d *Duration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}
