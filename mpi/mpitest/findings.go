package mpitest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/weft-hpc/weft/internal/finding"
)

// maxFindings is how many different findings a rank keeps, since a mistake in a loop may give a new one each time.
const maxFindings = 100

// recordFindings turns check mode on, and writes each finding to this process's file in dir at once, as an abort may
// follow. A zero byte ends each.
func recordFindings(dir string) error {
	f, err := os.CreateTemp(dir, "findings-") // the rank is not known before Init
	if err != nil {
		return err
	}
	var mu sync.Mutex
	seen := map[string]bool{}
	finding.Listen(func(text string) {
		mu.Lock()
		defer mu.Unlock()
		if seen[text] || len(seen) > maxFindings {
			return
		}
		if seen[text] = true; len(seen) > maxFindings {
			text = fmt.Sprintf("more than %d mistakes on one rank; the rest are left out", maxFindings)
		}
		if _, err := f.WriteString(text + "\x00"); err != nil {
			fmt.Printf("%s\n%v\n", text, err)
		}
	})
	return nil
}

// readFindings returns the findings of all ranks, each text once.
func readFindings(dir string) (texts []string) {
	entries, _ := os.ReadDir(dir) // without the directory there are no verdicts either, which fails the test
	seen := map[string]bool{"": true}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), "findings-") {
			continue
		}
		for text := range strings.SplitSeq(readLog(filepath.Join(dir, e.Name())), "\x00") {
			if !seen[text] {
				seen[text], texts = true, append(texts, text)
			}
		}
	}
	return texts
}
