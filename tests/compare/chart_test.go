package main

import (
	"encoding/xml"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAChartIsLogarithmicOnBothAxes(t *testing.T) {
	c := chart{"bytes", "a < b", []int{1, 1 << 10, 1 << 20}, []line{{"rising", []float64{1, 10, 100}}, {"short", []float64{10}}}}
	var got struct {
		Texts []string `xml:"text"`
		Paths []struct {
			D string `xml:"d,attr"`
		} `xml:"path"`
	}
	if err := xml.Unmarshal([]byte(c.svg()), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"1", "10", "100", "1000", "1", "1K", "1M", "bytes", "a < b", "rising", "short"}, got.Texts); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff("M70,290 300,200 530,110 M546 30h28", got.Paths[4].D); diff != "" {
		t.Error(diff)
	}
}
