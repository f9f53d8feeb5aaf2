package main

import (
	"math"
	"testing"
)

func TestTheMeanOfRowsIsGeometric(t *testing.T) {
	constant := func(ns float64) timer { return func(*round) float64 { return ns } }
	rows := []row{faster("half", constant(1), constant(2), 1), faster("eightfold", constant(8), constant(1), 1)}
	if got := geometricMean(rows, 1).measure(nil).figure; math.Abs(got-2) > 1e-9 {
		t.Errorf("the mean of 0.5 and 8 is %v, not 2", got)
	}
}

func TestPerftestsTimeComesFromItsOverallColumn(t *testing.T) {
	const heading = "a warning\niterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw\n"
	if got, err := overallLatency(heading + "1000,0.125,0.5,0.25,38.9\n"); got != 250 || err != nil {
		t.Errorf("got %v and %v, not 250 ns", got, err)
	}
	if _, err := overallLatency(heading); err == nil {
		t.Error("a heading alone gave a time")
	}
}
