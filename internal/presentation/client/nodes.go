package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/home"
	"sluice/internal/workflow"
)

// crossingPatience lets an engine on another host open its port, or finish leaving.
const crossingPatience = 2 * time.Second

// dialAcross gives ErrNoEngine unless another host owns the state.
func dialAcross(ctx context.Context, h home.Home) (net.Conn, error) {
	for began, delay := time.Now(), pollInterval; ; delay = min(2*delay, idlePollInterval) {
		host := h.OtherHost()
		if host == "" {
			return dialNamesake(ctx, h)
		}
		crossing, err := h.DialAcross(ctx, host)
		if err == nil {
			return crossing, nil
		}
		if time.Since(began) > crossingPatience || pause(ctx, delay) != nil {
			return nil, awayError{cause: err}
		}
	}
}

func dialNamesake(ctx context.Context, h home.Home) (net.Conn, error) {
	here, _ := os.Hostname()
	crossing := h.DialNamesake(ctx, here)
	if crossing == nil {
		return nil, ErrNoEngine
	}
	if socket, err := h.Dial(ctx); err == nil { // it is this host's own, and was only starting
		crossing.Close()
		return socket, nil
	}
	return crossing, nil
}

// OtherHost names the engine's host, if the last call went to another login node.
func (c *Client) OtherHost() string {
	if c.crossing == nil {
		return ""
	}
	return c.crossing.Host
}

// CheckDirectory refuses a directory that is not the same one on the engine's host.
func (c *Client) CheckDirectory(ctx context.Context, dir string) error {
	return c.persist(ctx, false, func(api pb.SluiceClient) error { return c.checkDirectory(ctx, api, dir) })
}

// inDirectory has a method of pb.SluiceClient check first that the engine has the same directory.
func inDirectory[Request, Reply any](c *Client, dir string,
	method func(pb.SluiceClient, context.Context, Request, ...grpc.CallOption) (Reply, error),
) func(pb.SluiceClient, context.Context, Request, ...grpc.CallOption) (Reply, error) {
	return func(api pb.SluiceClient, ctx context.Context, request Request, options ...grpc.CallOption) (none Reply, err error) {
		if err := c.checkDirectory(ctx, api, dir); err != nil {
			return none, err
		}
		return method(api, ctx, request, options...)
	}
}

// checkDirectory has the engine look for a new file, as each host has a /tmp of its own.
func (c *Client) checkDirectory(ctx context.Context, api pb.SluiceClient, dir string) error {
	host := c.OtherHost()
	if host == "" {
		return nil
	}
	refusal := workflow.Problem{
		Cause: fmt.Sprintf("the engine is on %s, which does not share the directory %s with this host", host, dir),
		Fix:   fmt.Sprintf("use a shared directory, such as one in your home, or log in to %s", host),
	}
	probe, err := os.CreateTemp(dir, ".sluice-probe-")
	if err != nil {
		refusal.Cause = fmt.Sprintf("the engine is on %s, and the directory %s cannot be written from here: %v", host, dir, errors.Unwrap(err))
		return workflow.Problems{refusal}
	}
	_ = probe.Close()
	defer os.Remove(probe.Name())
	reply, err := api.FindFile(ctx, &pb.FindFileRequest{Path: probe.Name()})
	if err == nil && !reply.Found {
		return workflow.Problems{refusal}
	}
	return err
}
