package rpc

import (
	"context"
	"crypto/tls"
	"net"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/grants"
)

// OpenRemote serves those who hold a grant's credentials.
func (s *Server) OpenRemote(listener net.Listener, config *tls.Config) (shut func()) {
	return s.Open(NetworkDoor(listener, config, s.service.identifyRemote))
}

func (s *service) identifyRemote(ctx context.Context) (Caller, error) {
	var token string
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		if words := strings.Fields(values[0]); len(words) == 2 && strings.EqualFold(words[0], "Bearer") {
			token = words[1]
		}
	}
	var certificate []byte
	from, _ := peer.FromContext(ctx)
	if chains := from.AuthInfo.(credentials.TLSInfo).State.VerifiedChains; len(chains) > 0 {
		certificate = chains[0][0].Raw
	}
	pass, err := s.process.Grants.Check(token, certificate)
	if err != nil {
		return Caller{}, status.Error(codes.Unauthenticated, err.Error())
	}
	caller := Caller{Name: "remote:" + pass.Name + "@" + ipOf(from.Addr), Role: FullAccess, Life: pass.Life}
	if pass.ReadOnly {
		caller.Role = ReadOnly
	}
	return caller, nil
}

func (s *service) CreateGrant(_ context.Context, in *pb.CreateGrantRequest) (*pb.CreateGrantResponse, error) {
	request := grants.Request{Name: in.Name, ReadOnly: in.ReadOnly, Token: in.Token, Lifetime: in.Lifetime.AsDuration(),
		DefaultHost: in.DefaultHost, ID: in.RequestId}
	if in.Lifetime != nil && request.Lifetime <= 0 {
		return nil, invalid("the lifetime must be more than zero")
	}
	if err := request.Listen.UnmarshalText([]byte(in.Listen)); err != nil {
		return nil, invalid(err.Error())
	}
	c, err := s.process.Grants.Create(request)
	if err != nil {
		return nil, err
	}
	return &pb.CreateGrantResponse{Grant: grantMessage(c.Grant), Credentials: c.File(), Address: c.Addresses[0]}, nil
}

func (s *service) ListGrants(context.Context, *pb.ListGrantsRequest) (*pb.ListGrantsResponse, error) {
	listing, err := s.process.Grants.List()
	return &pb.ListGrantsResponse{Grants: messages(listing.Grants, grantMessage), Address: listing.Address, Trouble: valid(listing.Trouble), Notes: listing.Notes}, err
}

func (s *service) RevokeGrant(_ context.Context, in *pb.RevokeGrantRequest) (*pb.RevokeGrantResponse, error) {
	revoked, remaining, err := s.process.Grants.Revoke(in.Name, in.RequestId)
	return &pb.RevokeGrantResponse{Grant: grantMessage(revoked), Remaining: int32(remaining)}, err
}

func grantMessage(g grants.Grant) *pb.Grant {
	message := &pb.Grant{Name: g.Name, ReadOnly: g.ReadOnly, Token: g.Token, GrantedAt: timestamppb.New(g.GrantedAt), Expired: g.Expired()}
	if !g.ExpiresAt.IsZero() {
		message.ExpiresAt = timestamppb.New(g.ExpiresAt)
	}
	return message
}
