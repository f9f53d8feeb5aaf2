"""The mpi4py ranks of a job whose other ranks are the program "python" in join_test.go."""
import json
import struct
import sys
from array import array

import mpi4py

mpi4py.rc.initialize = len(sys.argv) == 1
from mpi4py import MPI

if len(sys.argv) > 1:
    print("mpi4py", mpi4py.__version__, "for", MPI.get_vendor()[0])
    sys.exit()

world = MPI.COMM_WORLD
me, size = world.rank, world.size
after, before = (me + 1) % size, (me - 1) % size

column = array("d", [0] * 3)
world.Sendrecv(array("d", [me] * 3), after, 1, column, before, 1)
world.Send(json.dumps({"from": me}).encode(), after, 2)
status = MPI.Status()
message = world.Mprobe(before, 2, status)
note = bytearray(status.Get_count())
message.Recv(note)

total, ranks = array("i", [me + 1]), array("i", [0] * size)
world.Allreduce(MPI.IN_PLACE, total, MPI.SUM)
world.Allgather(array("i", [me]), ranks)
best = bytearray(16)
world.Allreduce([struct.pack("di4x", me % 3, me), MPI.DOUBLE_INT], [best, MPI.DOUBLE_INT], MPI.MAXLOC)
word = bytearray(b"py %d" % me)
world.Ibcast(word, 1).Wait()

window = MPI.Win.Allocate(16, 8, comm=world)
local = memoryview(window.tomemory()).cast("B").cast("q")
local[0] = local[1] = 0
put, added = array("q", [10 + me]), array("q", [me])
window.Fence()
window.Put([put, MPI.INT64_T], after, 0)
window.Accumulate([added, MPI.INT64_T], after, 1, MPI.SUM)
window.Fence()
fields = list(column), json.loads(note)["from"], list(total), list(ranks), struct.unpack("di4x", best)[1], word.decode(), list(local)
sys.stdout.write(f"py {me}: {' '.join(map(str, fields))}\n")
window.Free()
