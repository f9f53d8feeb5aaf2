//go:build !race

package race

// Enabled says that the program has been built with -race.
const Enabled = false

// Touch does nothing without -race.
func Touch([]byte, bool) {}

// Loan is empty without -race.
type Loan struct{}

// Lend does nothing without -race.
func Lend(func()) Loan { return Loan{} }

// Return does nothing without -race.
func (Loan) Return() {}

// And does nothing without -race.
func (Loan) And(Loan) Loan { return Loan{} }

// Copy is copy.
func Copy(dst, src []byte) { copy(dst, src) }
