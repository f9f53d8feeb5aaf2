// Package race shows Go's race detector the accesses that MPI, libfabric and other processes make to a program's buffers.
//
// While a buffer is on loan, Weft's own Go code may use it only through Copy, or after a Return.
package race
