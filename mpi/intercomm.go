package mpi

// Intercomm returns an inter-communicator between the group of c and another that shares no process with it.
// It is collective over both groups. In it, Rank and Size describe the local group, while sources,
// destinations and blocks are those of the remote one. See also [Root].
//
// leader is a rank of c. That rank alone uses bridge, in which the other group's leader has the rank
// remoteLeader, and on which no message or receive may be using the tag.
func (c *Comm) Intercomm(leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	return comm(c.core().Intercomm(leader, bridge.core(), remoteLeader, tag))
}

// RemoteSize returns the number of ranks in the remote group. It is 0 unless c is an inter-communicator.
func (c *Comm) RemoteSize() int { return c.core().RemoteSize() }

// RemoteGroup returns the remote group of an inter-communicator.
func (c *Comm) RemoteGroup() (Group, error) {
	members, err := c.core().Members("Comm.RemoteGroup", true)
	return Group{members}, err
}

// Merge returns a communicator of both groups of an inter-communicator. If only one group passes high, its
// ranks come last. It is collective.
func (c *Comm) Merge(high bool) (*Comm, error) { return comm(c.core().Merge(high)) }
