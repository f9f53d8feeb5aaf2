package tests

import (
	"encoding/binary"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/weft-hpc/weft/internal/check"
)

// irregularExample runs one of four examples. They are built together into the build directory, which saves time.
func irregularExample(t *testing.T, ranks int, name string, args ...string) result {
	t.Helper()
	dir := build(t, ".", nil, "go build -ldflags=-w",
		"../examples/sweep", "../examples/wordcount", "../examples/bfs", "../examples/intsort")
	return run(t, ranks, nil, append([]string{dir + "/" + name}, args...)...)
}

func TestExampleSweepFindsTheBestAngleForEachDrag(t *testing.T) {
	// Without drag the ball flies 40²/9.81 m, at 45 degrees. Drag favours a flatter throw.
	irregularExample(t, 2, "sweep", "-angles=17", "-drags=2").succeeds(t, "34 of 34 tasks",
		"drag 0.000: 163.1 m at 45 degrees\n", "drag 0.005: 103.8 m at 40 degrees\n")
	irregularExample(t, 0, "sweep", "-angles=0").fails(t, `invalid value "0" for flag -angles`)
}

func TestExampleWordCountReadsFilesAsPeopleSaveThem(t *testing.T) {
	inUTF16 := func(order binary.ByteOrder, text string) string {
		return string(check.Must(binary.Append(nil, order, utf16.Encode([]rune("\ufeff"+text)))))
	}
	dir, args := t.TempDir(), []string{"-top=5"}
	for name, content := range map[string]string{
		"from windows.txt": "\ufeffWarp and weft.\r\nDon’t 'warp'\r\n",
		"old mac.txt":      "weft\rdon't\rCAFÉ",
		"little.txt":       inUTF16(binary.LittleEndian, "café weft\r\n"),
		"big.txt":          inUTF16(binary.BigEndian, "Café warp\r\n"),
		"long line.txt":    strings.Repeat("weft, ", 20000) + strings.Repeat("x", 100000),
		"empty.txt":        "",
	} {
		put(t, dir+"/"+name, content)
		args = append(args, dir+"/"+name)
	}
	irregularExample(t, 3, "wordcount", args...).succeeds(t,
		"20013 words, 6 different\n  20003 weft\n      3 café\n      3 warp\n      2 don't\n      1 and\n")

	put(t, dir+"/latin1.txt", "caf\xe9")
	irregularExample(t, 2, "wordcount", dir+"/big.txt", dir+"/missing.txt").fails(t, "missing.txt: no such file")
	irregularExample(t, 1, "wordcount", dir+"/latin1.txt").fails(t, "latin1.txt is not text in UTF-8")
}

func TestExampleSearchFindsTheSameLevelsOnAnyNumberOfRanks(t *testing.T) {
	alone := irregularExample(t, 1, "bfs", "-scale=11")
	alone.succeeds(t)
	line := regexp.MustCompile(`the tree from \d+ is valid; of 2048 vertices, its levels hold \[1( \d+){3,}\]`)
	want := line.FindString(alone.output)
	if want == "" {
		t.Fatalf("found no valid tree of four levels or more in:\n%s", alone.output)
	}
	irregularExample(t, 3, "bfs", "-scale=11").succeeds(t, want)
}

const publishedPositions = "keys are sorted, and all 50 published positions match"

func TestExampleIntegerSortMatchesThePublishedValues(t *testing.T) {
	t.Setenv("WEFT_DIRECT", "off")
	irregularExample(t, 3, "intsort", "-class=S").succeeds(t, "65536 "+publishedPositions)
	t.Setenv("WEFT_DIRECT", "on")
	irregularExample(t, 2, "intsort", "-class=w").succeeds(t, "1048576 "+publishedPositions)
	irregularExample(t, 0, "intsort", "-class=B").fails(t, `invalid value "B" for flag -class`)
}

func TestBenchHasBothSidesOfTheIrregularRows(t *testing.T) {
	irregularExample(t, 2, "intsort", "-class=A").succeeds(t,
		"8388608 "+publishedPositions, "BenchmarkIntegerSort/class=A ")
	inC := buildC(t, "baseline/intsort.c")
	for class, ranks := range map[string]int{"S": 3, "W": 1, "A": 2} {
		run(t, ranks, nil, inC, class).succeeds(t, "BenchmarkIntegerSort/class="+class+" ")
	}
	run(t, 2, nil, buildC(t, "baseline/histogram.c"), "0.001").succeeds(t, "BenchmarkHistogram/batch=65536 ")
	run(t, 2, nil, weft(t), "bench", "-time=1ms", "-format=benchstat", "-run=^(Pool|Mailbox)").succeeds(t,
		"BenchmarkPoolEmpty/", "BenchmarkPoolUneven/", "BenchmarkMailboxHistogram/")
}
