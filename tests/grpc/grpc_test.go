// Package grpc_test runs gRPC over package meshnet.
package grpc_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/meshnet"
)

const port = 50051

// upper serves every method. It answers each string in upper case, and says in the end which rank has called.
func upper(_ any, stream grpc.ServerStream) error {
	for {
		var in wrapperspb.StringValue
		err := stream.RecvMsg(&in)
		if errors.Is(err, io.EOF) {
			caller, _ := peer.FromContext(stream.Context())
			stream.SetTrailer(map[string][]string{"caller": {caller.Addr.String()}})
			return nil
		}
		if err == nil {
			err = stream.SendMsg(wrapperspb.String(strings.ToUpper(in.GetValue())))
		}
		if err != nil {
			return err
		}
	}
}

func TestGRPCRunsBetweenRanksAndToOneself(t *testing.T) {
	for _, sharedMemory := range []string{"on", "off"} {
		t.Run("shared memory "+sharedMemory, func(t *testing.T) {
			mpitest.Run(t, 2, serveAndCall, mpitest.Env("WEFT_SHARED_MEMORY="+sharedMemory))
		})
	}
}

// serveAndCall has rank 0 serve, and both ranks call it.
func serveAndCall(t *testing.T, world *mpi.Comm) {
	mesh := check.Must(rma.NewMesh(world))
	server, served := grpc.NewServer(grpc.UnknownServiceHandler(upper)), func() {}
	if world.Rank() == 0 {
		served = check.Go(t, 1, func(int) error { return server.Serve(check.Must(meshnet.Listen(mesh, port))) })
	}
	client := check.Must(grpc.NewClient("passthrough:///rank0", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return meshnet.Dial(ctx, mesh, 0, port) })))
	call := func(size int) error {
		var out wrapperspb.StringValue
		err := client.Invoke(t.Context(), "/Words/Upper", wrapperspb.String(strings.Repeat("a", size)), &out)
		if err == nil {
			check.Equal(t, "the letters in the answer", strings.Count(out.GetValue(), "A"), size)
		}
		return err
	}
	check.Go(t, 22, func(i int) error { return call(1 << i) })()
	converse(t, client, world.Rank())

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	silent, err := client.NewStream(ctx, &bothWays, "/Words/Stream")
	if err == nil {
		err = silent.RecvMsg(new(wrapperspb.StringValue))
	}
	check.Equal(t, "a call that outlasts its deadline", status.Code(err), codes.DeadlineExceeded)

	check.OK(t, world.Barrier())
	server.GracefulStop()
	served()
	check.OK(t, world.Barrier())
	check.Equal(t, "a call to a server that has stopped", status.Code(call(1)), codes.Unavailable)
	check.OK(t, client.Close())
}

var bothWays = grpc.StreamDesc{ClientStreams: true, ServerStreams: true}

func converse(t *testing.T, client *grpc.ClientConn, rank int) {
	stream := check.Must(client.NewStream(t.Context(), &bothWays, "/Words/Stream"))
	var out wrapperspb.StringValue
	for n := range 200 {
		check.OK(t, stream.SendMsg(wrapperspb.String(strings.Repeat("b", n))), stream.RecvMsg(&out))
		check.Equal(t, "the answer", out.GetValue(), strings.Repeat("B", n))
	}
	check.OK(t, stream.CloseSend())
	check.Is(t, stream.RecvMsg(&out), io.EOF)
	caller, _, err := net.SplitHostPort(stream.Trailer().Get("caller")[0])
	check.OK(t, err)
	check.Equal(t, "the caller's rank", caller, []string{"0", "1"}[rank])
}
