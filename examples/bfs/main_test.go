package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

func TestValidationNamesTheRuleThatATreeBreaks(t *testing.T) {
	// The vertices 0, 1 and 2 form a triangle, 3 hangs from 2, and 4 and 5 are a component of their own.
	edges := slices.Values([]edge{{0, 1}, {2, 0}, {1, 2}, {2, 3}, {3, 3}, {4, 5}})
	good := []node{{0, 0}, {0, 1}, {0, 1}, {2, 2}, unreached, unreached}
	check.Equal(t, "levels", check.Must(validate(edges, 0, good)), []int{1, 2, 1})
	for want, changes := range map[string]map[int]node{
		"rule 1: 0 is not the root": {0: {1, 0}},
		"rule 1: the parents of 1":  {1: {2, 1}, 2: {1, 1}},
		"rule 1: the parents of 3":  {3: {4, 2}},
		"rule 2":                    {1: {2, 1}},
		"rule 3":                    {1: {2, 2}},
		"rule 4":                    {3: unreached},
		"rule 5":                    {3: {1, 2}},
	} {
		tree := slices.Clone(good)
		for v, n := range changes {
			tree[v] = n
		}
		check.Contains(t, fmt.Sprint(check.Err(validate(edges, 0, tree))), want)
	}
}
