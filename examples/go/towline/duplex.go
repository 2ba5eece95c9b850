package towline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "towline/sdk/gen/towline/v1"
)

// An attachment is one Duplex stream. There is one at a time, so each is chosen at once, and its
// number serves as its choice too.
type attachment struct {
	session *Session
	number  uint32
	live    liveness
	heard   bool // the server has sent something on it
	closing bool // it has carried our close
}

// stayAttached attaches again and again until the session is over (CAR-15, CAR-16).
func (s *Session) stayAttached(conn *grpc.ClientConn) {
	defer close(s.done)
	var failures, refusals int // in a row
	for number := uint32(1); ; number++ {
		a := &attachment{session: s, number: number}
		var last bool
		s.Do(func() {
			last = s.err != nil // a session that is over gets one more attachment for its close
			a.live = newLiveness(s.timers, failures, time.Now())
			s.rewind()
		})
		err := a.run(conn)

		s.Do(func() {
			failures++
			if a.live.proven {
				failures = 0
			}
			if a.heard {
				refusals = 0
			}
			if status.Code(err) == codes.Unauthenticated {
				refusals++
			}
			if refusals > 1 { // SEC-5
				s.end(fmt.Errorf("the server refused a new token too: %w", err))
			} else if time.Since(s.progress) > s.timers.resumeWindow {
				s.end(fmt.Errorf("the session could not be resumed: %w", err))
			}
			told := a.closing && errors.Is(err, io.EOF)
			last = last || told || (s.err != nil && s.farewell == nil)
		})
		if last {
			return
		}
		select {
		case <-time.After(s.backoff(failures)):
		case <-s.ended:
		}
		// A new connection, since the old one may be a black hole that grpc-go still trusts.
		if conn, err = s.config.dial(); err != nil {
			s.Do(func() { s.end(err) })
			return
		}
	}
}

func (s *Session) backoff(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	longest := min(s.timers.resend/16<<min(failures, 6), s.timers.heartbeat/2)
	return longest/2 + rand.N(longest/2)
}

// run carries batches until the stream ends or falls silent, and then closes the connection.
func (a *attachment) run(conn *grpc.ClientConn) error {
	s := a.session
	defer conn.Close()
	var group sync.WaitGroup
	defer group.Wait()
	ctx, fail := context.WithCancelCause(s.config.authorize(context.Background()))
	defer fail(nil)

	group.Go(func() { fail(a.watch(ctx)) })
	largest := 2*int(s.limits.MaxBatchBytes) + 256<<10 // LIM-5
	stream, err := pb.NewSessionServiceClient(conn).Duplex(ctx, grpc.MaxCallRecvMsgSize(largest))
	if err == nil {
		group.Go(func() { a.write(ctx, stream) })
		err = a.read(stream)
	}
	fail(err)
	return context.Cause(ctx)
}

// watch drives the timers. It has a goroutine of its own, since a write can block.
func (a *attachment) watch(ctx context.Context) (err error) {
	s := a.session
	ticker := time.NewTicker(s.timers.tick())
	defer ticker.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			s.Do(func() { err = a.live.check(time.Now(), s.awaiting(), s.outstanding()) })
		}
	}
	return err
}

func (a *attachment) read(stream pb.SessionService_DuplexClient) error {
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		a.session.Do(func() { err = a.take(response.GetBatch(), time.Now()) })
		if err != nil {
			return err
		}
	}
}

// take acts on one batch. It fails if the server has closed the session.
func (a *attachment) take(batch *pb.Batch, now time.Time) error {
	s := a.session
	a.heard = true
	if batch.GetClose() != nil {
		s.farewell = nil
		s.end(statusError(batch.Close))
		return s.err
	}
	if batch == nil || s.err != nil {
		return nil
	}
	advanced := s.receive(batch, now)
	alive := a.live.observe(now, advanced, batch.Pong)
	if advanced || (alive && !s.outstanding()) {
		s.progress = now
	}
	return nil
}

// write sends whatever becomes due. It leaves errors to read, which learns their cause.
func (a *attachment) write(ctx context.Context, stream pb.SessionService_DuplexClient) {
	s := a.session
	request := &pb.DuplexRequest{Key: s.key, Attachment: a.number} // DUP-2
	for {
		s.mu.Lock()
		request.Batch = a.next(time.Now())
		s.mu.Unlock()
		if request.Batch == nil {
			select {
			case <-s.wake:
				continue
			case <-ctx.Done():
				return
			}
		}
		if stream.Send(request) != nil {
			return
		}
		if request.Batch.Close != nil {
			stream.CloseSend()
			return
		}
		request = &pb.DuplexRequest{}
	}
}

// next gives the batch to send now, or nil.
func (a *attachment) next(now time.Time) *pb.Batch {
	s := a.session
	batch, due := s.nextBatch(now)
	if s.err != nil {
		if s.farewell == nil {
			return nil
		}
		a.closing = true
		return &pb.Batch{Close: s.farewell}
	}
	if batch.Ping = a.live.takePing(); batch.Ping != 0 {
		batch.Choice = a.number // CAR-10
	} else if !due && now.Sub(a.live.lastSent) < s.timers.heartbeat/2 { // LIV-1
		return nil
	}
	a.live.lastSent = now
	return batch
}
