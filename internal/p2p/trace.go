package p2p

// startTrace starts this rank's trace, if WEFT_TRACE asks for one. If together is set, every rank of the world calls it.
func startTrace(world *Comm, together bool) error { return nil }

// stopTrace ends the trace. together is as in startTrace, and also says that all ranks have reached Finalize.
func stopTrace(world *Comm, together bool) error { return nil }
