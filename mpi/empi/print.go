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

// Printf calls fmt.Printf on rank 0. On the other ranks it prints nothing, unless [PrintAllProcs] is set.
func Printf(format string, args ...any) { show(fmt.Sprintf(format, args...)) }

// Println calls fmt.Println on rank 0. On the other ranks it prints nothing, unless [PrintAllProcs] is set.
func Println(args ...any) { show(fmt.Sprintln(args...)) }

// AllPrintf is like fmt.Printf, but first prints the rank, as in "P3: ". It prints on every rank that calls it.
func AllPrintf(format string, args ...any) { showAll(fmt.Sprintf(format, args...)) }

// AllPrintln is like fmt.Println, but first prints the rank, as in "P3: ". It prints on every rank that calls it.
func AllPrintln(args ...any) { showAll(fmt.Sprintln(args...)) }
