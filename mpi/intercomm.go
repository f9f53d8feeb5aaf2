package mpi

// Intercomm returns an inter-communicator between the ranks of c and another group, as MPI_Intercomm_create does. The
// groups must have no process in common, and the call is collective over both. On the result, Rank and Size describe
// the local group. Sources, destinations and the blocks of collectives refer to the remote group. See also [Root].
//
// leader is the rank in c of this group's leader, and only that rank uses bridge and remoteLeader. bridge is a
// communicator that contains both leaders, and remoteLeader is the other leader's rank in it. No message or receive on
// bridge may be using the tag.
func (c *Comm) Intercomm(leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	return comm(c.core().Intercomm(leader, bridge.core(), remoteLeader, tag))
}

// RemoteSize returns the number of ranks in the remote group, as MPI_Comm_remote_size does. It returns 0 if c is not an
// inter-communicator.
func (c *Comm) RemoteSize() int { return c.core().RemoteSize() }

// RemoteGroup returns the remote group of an inter-communicator, as MPI_Comm_remote_group does.
func (c *Comm) RemoteGroup() (Group, error) {
	members, err := c.core().Members("Comm.RemoteGroup", true)
	return Group{members}, err
}

// Merge returns an ordinary communicator that contains both groups of the inter-communicator c, as MPI_Intercomm_merge
// does. If one group passes true for high and the other false, the ranks of the first come last. It is collective over
// both groups.
func (c *Comm) Merge(high bool) (*Comm, error) { return comm(c.core().Merge(high)) }
