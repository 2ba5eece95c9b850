package towline

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// authorize adds the token to a request (SEC-2).
func (c Config) authorize(ctx context.Context) context.Context {
	if c.Token == nil {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+c.Token())
}

// dial makes a connection, which reaches for the network at its first call.
func (c Config) dial() (*grpc.ClientConn, error) {
	base, err := url.Parse(c.URL)
	if err != nil || base.Hostname() == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("the server's URL must start with http:// or https:// and name a host")
	}
	security := insecure.NewCredentials()
	if base.Scheme == "https" {
		security = credentials.NewTLS(&tls.Config{RootCAs: c.Roots})
	}
	options := append(underPath(base.EscapedPath()), grpc.WithTransportCredentials(security))
	if c.Proxy != nil {
		options = append(options, grpc.WithContextDialer(c.tunnel))
	}
	return grpc.NewClient("passthrough:///"+hostPort(base), options...)
}

// underPath puts the base URL's path before each method, since a gRPC target cannot have one.
func underPath(path string) []grpc.DialOption {
	path = strings.TrimRight(path, "/")
	unary := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
		invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		return invoke(ctx, path+method, request, reply, conn, options...)
	}
	stream := func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
		start grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
		return start(ctx, desc, conn, path+method, options...)
	}
	return []grpc.DialOption{grpc.WithUnaryInterceptor(unary), grpc.WithStreamInterceptor(stream)}
}

// tunnel reaches the address through the proxy, with CONNECT.
func (c Config) tunnel(ctx context.Context, address string) (net.Conn, error) {
	conn, err := c.dialProxy(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address}
	if user := c.Proxy.User; user != nil {
		password, _ := user.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header = http.Header{"Proxy-Authorization": {"Basic " + basic}}
	}
	reader := bufio.NewReader(conn)
	var reply *http.Response
	if err = request.Write(conn); err == nil {
		reply, err = http.ReadResponse(reader, request)
	}
	if err == nil && reply.StatusCode/100 != 2 {
		err = fmt.Errorf("the proxy refused the tunnel with status %d", reply.StatusCode)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return bufferedConn{conn, reader}, nil
}

func (c Config) dialProxy(ctx context.Context) (net.Conn, error) {
	switch c.Proxy.Scheme {
	case "http":
		return new(net.Dialer).DialContext(ctx, "tcp", hostPort(c.Proxy))
	case "https":
		return (&tls.Dialer{Config: &tls.Config{RootCAs: c.Roots}}).DialContext(ctx, "tcp", hostPort(c.Proxy))
	}
	return nil, errors.New("the proxy's URL must start with http:// or https://")
}

func hostPort(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

// A bufferedConn keeps the server's first bytes, which may have come with the proxy's reply.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
