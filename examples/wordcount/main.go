// Command wordcount prints the commonest words of some text files. The ranks take turns at the files, and post each
// word through a mailbox to the one rank that counts it. A file must fit in memory.
//
//	mpirun -n 4 wordcount -top 20 books/*.txt
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/mailbox"
)

var top = flag.Int("top", 10, "the number of words to print")

// read returns the text of a file in UTF-8, or in UTF-16 with a byte order mark, as Windows saves it.
func read(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for mark, order := range map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		if bytes.HasPrefix(data, []byte(mark)) && len(data)%2 == 0 {
			units := make([]uint16, len(data)/2)
			for i := range units {
				units[i] = order.Uint16(data[2*i:])
			}
			data = []byte(string(utf16.Decode(units)))
		}
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s is not text in UTF-8, nor in UTF-16 with a byte order mark", path)
	}
	return string(data), nil
}

// postWords posts each word of a text in lower case, and returns their number. A word is a run of letters, accents and
// digits, and may have apostrophes inside. So line endings and byte order marks only separate words.
func postWords(ctx context.Context, box *mailbox.Box[string], ranks int, text string) (posted int, err error) {
	separates := func(r rune) bool { return r != '\'' && !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) }
	for word := range strings.FieldsFuncSeq(strings.ReplaceAll(strings.ToLower(text), "’", "'"), separates) {
		if word = strings.Trim(word, "'"); word != "" {
			// Every rank must choose the same owner, which rules out a hash with a random seed.
			if err := box.Post(ctx, int(crc32.ChecksumIEEE([]byte(word)))%ranks, word); err != nil {
				return posted, err
			}
			posted++
		}
	}
	return posted, nil
}

type entry struct {
	Word  string
	Count int
}

func commonest(entries []entry) []entry {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Word, b.Word)) })
	return entries[:min(*top, len(entries))]
}

// report checks that every word has been counted, and prints the result on rank 0.
func report(world *mpi.Comm, posted int, counts map[string]int) error {
	entries, counted := []entry{}, 0
	for word, n := range counts {
		entries, counted = append(entries, entry{word, n}), counted+n
	}
	totals := []int{posted, counted, len(counts)}
	if err := mpi.Allreduce(world, totals, totals, mpi.Sum); err != nil {
		return err
	}
	if totals[0] != totals[1] {
		return fmt.Errorf("%d words were posted, but %d were counted", totals[0], totals[1])
	}
	// A word has one owner, so the commonest of all are among the commonest of each rank.
	lists, err := mpi.GatherValue(world, commonest(entries), 0)
	if err == nil && world.Rank() == 0 {
		fmt.Printf("%d words, %d different\n", totals[1], totals[2])
		for _, e := range commonest(slices.Concat(lists...)) {
			fmt.Printf("%7d %s\n", e.Count, e.Word)
		}
	}
	return err
}

func main() {
	flag.Parse()
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		if flag.NArg() == 0 {
			return errors.New("no files were named; usage: wordcount [-top N] FILE [FILE ...]")
		}
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		counts, posted := map[string]int{}, 0
		box, err := mailbox.New(mesh, 1, func(_ *mailbox.Outbox[string], _ int, word string) { counts[word]++ })
		if err != nil {
			return err
		}
		for i := world.Rank(); i < flag.NArg(); i += world.Size() {
			text, err := read(flag.Arg(i))
			if err != nil {
				return err
			}
			n, err := postWords(ctx, box, world.Size(), text)
			if err != nil {
				return err
			}
			posted += n
		}
		if err := box.Quiesce(ctx); err != nil {
			return err
		}
		return report(world, posted, counts)
	})
}
