package main

import (
	"testing"
	"time"
)

func TestRoundsGoByScatterAndNotByError(t *testing.T) {
	gain := func(predicted ...float64) float64 {
		return (&forecast{actual: []float64{8, 8, 8}, predicted: predicted, spent: time.Second}).gain()
	}
	right, wrong, scattered := gain(7, 8, 9), gain(11, 12, 13), gain(4, 8, 12)
	if right != wrong || scattered <= right {
		t.Errorf("got %g if right, %g if wrong, and %g if scattered", right, wrong, scattered)
	}
}
