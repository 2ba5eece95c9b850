package towline

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "towline/sdk/gen/towline/v1"
)

func testTerms() *pb.OpenResponse {
	return &pb.OpenResponse{
		Version:  1,
		Key:      &pb.SessionKey{Id: "test"},
		Carriers: []pb.Carrier{pb.Carrier_CARRIER_DUPLEX},
		Limits:   &pb.Limits{MaxBatchBytes: 2048, WindowBytes: 2048, MaxMessageBytes: 1024, MaxChannels: 4, InitialCreditBytes: 1024},
		Timers:   &pb.Timers{ResendMs: 2000, PingAfterMs: 1500, PingTimeoutMs: 2500, HeartbeatMs: 15000, ResumeWindowMs: 120000},
	}
}

// expiringAgent opens sessions, and then refuses every token.
type expiringAgent struct {
	pb.UnimplementedSessionServiceServer
	refused chan string
}

func (expiringAgent) Open(context.Context, *pb.OpenRequest) (*pb.OpenResponse, error) {
	return testTerms(), nil
}

func (a expiringAgent) Duplex(stream pb.SessionService_DuplexServer) error {
	a.refused <- metadata.ValueFromIncomingContext(stream.Context(), "authorization")[0]
	return status.Error(codes.Unauthenticated, "expired")
}

// serveTLS serves an expiringAgent under a path, and gives a Config that trusts it.
func serveTLS(t *testing.T) (Config, chan string) {
	agent := expiringAgent{refused: make(chan string, 16)}
	service := grpc.NewServer()
	pb.RegisterSessionServiceServer(service, agent)
	server := httptest.NewUnstartedServer(http.StripPrefix("/agent", service))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return Config{URL: server.URL + "/agent/", Roots: roots}, agent.refused
}

func TestOpenVerifiesTheCertificate(t *testing.T) {
	trusting, _ := serveTLS(t)
	for want, config := range map[string]Config{
		"unknown authority": {URL: trusting.URL, Roots: x509.NewCertPool()},
		"not localhost":     {URL: strings.Replace(trusting.URL, "127.0.0.1", "localhost", 1), Roots: trusting.Roots},
	} {
		if _, err := Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestGivesUpWhenANewTokenIsRefusedToo(t *testing.T) {
	config, refused := serveTLS(t)
	tokens := 0
	config.Token = func() string { tokens++; return fmt.Sprint(tokens) }
	s, err := Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	select {
	case <-s.done:
	case <-time.After(time.Minute):
		t.Fatal("the session lives on")
	}
	if status.Code(s.Err()) != codes.Unauthenticated || len(refused) != 2 {
		t.Fatalf("ended with %v after %d refusals", s.Err(), len(refused))
	}
	if got, want := []string{<-refused, <-refused}, []string{"Bearer 2", "Bearer 3"}; !slices.Equal(got, want) {
		t.Errorf("sent %q, want %q", got, want)
	}
}
