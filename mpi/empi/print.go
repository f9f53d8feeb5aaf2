package empi

import "fmt"

// PrintAllProcs makes [Printf] and [Println] print on the other ranks too, as [AllPrintf] does.
var PrintAllProcs = false

func show(text string) {
	if WorldRank() == Root {
		fmt.Print(text)
	} else if PrintAllProcs {
		showAll(text)
	}
}

func showAll(text string) { fmt.Printf("P%d: %s", WorldRank(), text) }

// Printf is fmt.Printf on rank 0 only.
func Printf(format string, args ...any) { show(fmt.Sprintf(format, args...)) }

// Println is fmt.Println on rank 0 only.
func Println(args ...any) { show(fmt.Sprintln(args...)) }

// AllPrintf is fmt.Printf on every rank, after a prefix such as "P3: ".
func AllPrintf(format string, args ...any) { showAll(fmt.Sprintf(format, args...)) }

// AllPrintln is fmt.Println on every rank, after the same prefix.
func AllPrintln(args ...any) { showAll(fmt.Sprintln(args...)) }
