package client

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/grants"
)

const (
	// pingAfter is the least that gRPC allows. A silent network shows after twice this.
	pingAfter = 10 * time.Second
)

// Remote returns a client of the engine that granted the credentials. It starts none.
func Remote(c grants.Credentials) *Client {
	options := []grpc.DialOption{grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingAfter})}
	if c.Token {
		options = append(options, grpc.WithPerRPCCredentials(bearer(c.Bearer)))
	}
	return &Client{Notify: func(string) {}, route: &remoteRoute{Credentials: c}, options: options}
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because gRPC does not see the route's TLS.
func (bearer) RequireTransportSecurity() bool { return false }

// A remoteRoute leads over TLS to an engine that only its owner can start.
type remoteRoute struct {
	grants.Credentials
	reached atomic.Bool
}

func (r *remoteRoute) dial(ctx context.Context) (net.Conn, error) {
	conn, err := r.Dial(ctx)
	_, stranger := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil:
		r.reached.Store(true)
		return conn, nil
	case r.Expired():
		return nil, refusedError(r.Lapse().Error())
	case r.reached.Load():
		return nil, awayError{cause: fmt.Errorf("it no longer answers %s: %w", r.whereabouts(), err), answered: true}
	case stranger:
		return nil, fmt.Errorf("%w: what answers %s is not the engine that granted these credentials", ErrUnreachable, r.whereabouts())
	}
	return nil, fmt.Errorf("%w %s: %w\nIt is not running, a firewall is in the way, remote calls are forbidden, or these credentials were revoked and were its last.\n"+
		"On its host, `sluice remote list` starts it and tells which. For a firewall, listen in its config.toml chooses the ports",
		ErrUnreachable, r.whereabouts(), err)
}

func (r *remoteRoute) start(ctx context.Context, _ func(string)) (net.Conn, error) {
	return r.dial(ctx)
}

func (r *remoteRoute) whereabouts() string { return "at " + r.Addresses[0] }

// MatchGlob matches a pattern in a directory of the engine's host.
func (c *Client) MatchGlob(ctx context.Context, directory, pattern string) ([]string, error) {
	glob, err := call(ctx, c, pb.SluiceClient.MatchGlob, &pb.MatchGlobRequest{Directory: directory, Pattern: pattern})
	return glob.GetMatches(), err
}

// CreateGrant makes credentials for remote calls.
func (c *Client) CreateGrant(ctx context.Context, request *pb.CreateGrantRequest) (*pb.CreateGrantResponse, error) {
	request.RequestId = rand.Text()
	return call(ctx, c, pb.SluiceClient.CreateGrant, request)
}

// Grants lists the credentials that have been made.
func (c *Client) Grants(ctx context.Context) (*pb.ListGrantsResponse, error) {
	return call(ctx, c, pb.SluiceClient.ListGrants, &pb.ListGrantsRequest{})
}

// RevokeGrant makes credentials useless.
func (c *Client) RevokeGrant(ctx context.Context, name string) (*pb.RevokeGrantResponse, error) {
	return call(ctx, c, pb.SluiceClient.RevokeGrant, &pb.RevokeGrantRequest{Name: name, RequestId: rand.Text()})
}
