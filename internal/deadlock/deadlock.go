// Package deadlock finds a job whose ranks all wait for each other.
package deadlock

// Job is how the ranks' detectors reach each other. Its methods never wait for another rank.
type Job interface {
	// Send sends data to a rank of the world, which may be this one. Messages to one rank keep their order.
	Send(rank int, data []byte)
	// Receive returns the next message that has come, if there is one.
	Receive() (rank int, data []byte, ok bool)
	// Traffic counts what this rank has sent and received for package mpi, other than through Send. The sums over all
	// ranks are equal only while nothing is on its way. moving says that a receive here has its message, which is being copied.
	Traffic() (sent, received uint64, moving bool)
}

// Start starts this rank's detector. Every rank calls stop once all of them have reached the end of Finalize, and then
// no longer uses job.
func Start(rank, size int, job Job) (stop func()) { return func() {} }

// Returned notes that this rank has called Finalize, and so will do nothing more for the others but close what is open.
func Returned() {}
