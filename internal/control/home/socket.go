package home

import (
	"context"
	"net"
	"path/filepath"

	"sluice/internal/interface/socket"
)

// Socket is where the engine serves its API.
func (h Home) Socket() string { return filepath.Join(h.State, "sluice.sock") }

// WorkerSocket is where the local worker finds the engine.
func (h Home) WorkerSocket() string { return filepath.Join(h.State, "worker.sock") }

// Dial connects to the engine.
func (h Home) Dial(ctx context.Context) (net.Conn, error) { return socket.Dial(ctx, h.Socket()) }

// Listen opens the engine's socket. The caller holds the Lease.
func (h Home) Listen() (net.Listener, error) { return socket.Listen(h.Socket()) }
