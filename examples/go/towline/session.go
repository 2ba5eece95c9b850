// Package towline is a client of the Towline protocol, with the duplex carrier, documents and
// completions. Names such as SES-4 are rules of the specification.
//
// A session has one lock, which plays the part of an editor's UI thread. Use documents and
// completions, and change their buffers, only inside [Session.Do] or a callback. Then no buffer
// can change between the check of an anchor and the use of its result.
package towline

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	pb "towline/sdk/gen/towline/v1"
)

const protocolVersion = 1

// Config says how to reach a server.
type Config struct {
	// URL is the server's base URL: https, or http for HTTP/2 without TLS.
	URL string
	// Token gives the current bearer token. It is asked before every request, outside the lock.
	Token func() string
	// Roots are the certificates to trust. Nil means the system's.
	Roots *x509.CertPool
	// Proxy is an http or https proxy to tunnel through, with any Basic credentials in its URL.
	// Nil leaves the choice to grpc-go, which reads HTTPS_PROXY.
	Proxy *url.URL
}

// A Session is a conversation with an agent. It resumes by itself when a connection fails.
type Session struct {
	config Config
	key    *pb.SessionKey
	limits *pb.Limits
	timers timers

	wake  chan struct{} // there may be something to send
	ended chan struct{} // closed when err is set
	done  chan struct{} // closed when the last connection is gone

	mu       sync.Mutex
	out      outbox
	in       inbox
	channels map[uint32]*channel // ours, from the numbering of their open to their end
	nextID   uint64
	progress time.Time // when a frame last got through, or a pong showed that none had to
	draining bool
	err      error      // why the session is over
	farewell *pb.Status // the close that the server has yet to get
}

// Open opens a session. The context bounds only this call.
func Open(ctx context.Context, config Config) (*Session, error) {
	conn, err := config.dial()
	if err != nil {
		return nil, err
	}
	terms, err := negotiate(config.authorize(ctx), conn)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("opening a session: %w", err)
	}
	s := newSession(config, terms)
	go s.stayAttached(conn)
	return s, nil
}

func negotiate(ctx context.Context, conn *grpc.ClientConn) (*pb.OpenResponse, error) {
	terms, err := pb.NewSessionServiceClient(conn).Open(ctx, &pb.OpenRequest{Versions: []uint32{protocolVersion}})
	switch {
	case err != nil:
		return nil, err
	case terms.Version != protocolVersion:
		return nil, fmt.Errorf("the server picked the unknown version %d", terms.Version)
	case !slices.Contains(terms.Carriers, pb.Carrier_CARRIER_DUPLEX): // CAR-17
		return nil, errors.New("the server does not offer the duplex carrier")
	case terms.Key == nil || !usable(terms.Limits, terms.Timers):
		return nil, errors.New("the server left out the key, or stated a limit or timer below its floor")
	}
	return terms, nil
}

func newSession(config Config, terms *pb.OpenResponse) *Session {
	return &Session{
		config:   config,
		key:      terms.Key,
		limits:   terms.Limits,
		timers:   newTimers(terms.Timers),
		wake:     make(chan struct{}, 1),
		ended:    make(chan struct{}),
		done:     make(chan struct{}),
		in:       inbox{early: map[uint32]*pb.Frame{}, cancelled: map[uint32]bool{}},
		channels: map[uint32]*channel{},
		nextID:   1,
		progress: time.Now(),
	}
}

// Do runs f under the session's lock, and then sends what f has queued. It must not be nested, or
// called from a callback.
func (s *Session) Do(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	s.wakeWriter()
}

func (s *Session) wakeWriter() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Err tells why the session is over, or is nil while it lives. Call it inside Do.
func (s *Session) Err() error { return s.err }

// Draining reports whether the server has asked for new work to go to a new session. Call it inside Do.
func (s *Session) Draining() bool { return s.draining }

// Close ends the session, and waits a bounded time for the server to hear of it. Call it outside Do.
func (s *Session) Close() {
	s.Do(func() { s.close(pb.Code_CODE_OK, "the session was closed") })
	<-s.done
}

// close ends the session and tells the server why.
func (s *Session) close(code pb.Code, message string) {
	if s.err == nil {
		s.farewell = &pb.Status{Code: code, Message: message}
		s.end(statusError(s.farewell))
	}
}

// end fails every open channel with err (SES-20).
func (s *Session) end(err error) {
	if s.err != nil {
		return
	}
	s.err = err
	close(s.ended)
	for _, c := range slices.Concat(s.out.turns, s.out.unopened) {
		c.settle(err)
	}
}
