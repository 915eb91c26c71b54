// Client submits a workflow to a remote engine, pauses it, resumes it and watches
// it to its end. It uses only gRPC and Sluice's public API.
//
//	go run ./examples/client CREDENTIALS WORKFLOW DIRECTORY
package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	pb "sluice/api/sluice/v1"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: client CREDENTIALS WORKFLOW DIRECTORY")
	}
	ctx, conn, err := connect(context.Background(), os.Args[1])
	if err == nil {
		err = errors.Join(drive(ctx, pb.NewSluiceClient(conn), os.Args[2], os.Args[3]), conn.Close())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// connect takes a file from `sluice remote grant`. Calls must use the returned
// context, which carries any token.
func connect(ctx context.Context, path string) (context.Context, *grpc.ClientConn, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	fields := map[string]string{}
	for line := range strings.Lines(string(file)) {
		key, value, _ := strings.Cut(line, ":")
		fields[key] = strings.TrimSpace(value)
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS13}
	if !config.RootCAs.AppendCertsFromPEM(file) {
		return nil, nil, errors.New(path + " holds no certificate")
	}
	if token := fields["token"]; token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	} else {
		own, err := tls.X509KeyPair(file, file)
		if err != nil {
			return nil, nil, err
		}
		config.Certificates = []tls.Certificate{own}
	}
	conn, err := grpc.NewClient(fields["address"], grpc.WithTransportCredentials(credentials.NewTLS(config)))
	return ctx, conn, err
}

// drive runs a workflow that names no other file, in a directory of the engine's host.
func drive(ctx context.Context, engine pb.SluiceClient, workflow, directory string) error {
	content, err := os.ReadFile(workflow)
	if err != nil {
		return err
	}
	// With its request_id, a call that gave UNAVAILABLE would be safe to repeat.
	run, err := engine.Submit(ctx, &pb.SubmitRequest{
		Document: &pb.File{Path: filepath.Base(workflow), Content: content}, Directory: directory, RequestId: rand.Text(),
	})
	if err != nil {
		return err
	}
	fmt.Println("submitted", run.Id, "to", run.Site)

	paused, err := engine.Pause(ctx, &pb.PauseRequest{Run: run.Id, RequestId: rand.Text()})
	if err != nil {
		return err
	}
	fmt.Println("after Pause:", paused.Run.State)
	resumed, err := engine.Resume(ctx, &pb.ResumeRequest{Run: run.Id, RequestId: rand.Text()})
	if err != nil {
		return err
	}
	fmt.Println("after Resume:", resumed.Run.State)
	return watch(ctx, engine, run)
}

func watch(ctx context.Context, engine pb.SluiceClient, run *pb.Run) error {
	updates, err := engine.Watch(ctx, &pb.WatchRequest{Run: run.Id})
	for err == nil {
		var update *pb.Update
		if update, err = updates.Recv(); err == nil {
			run = update.Run
			fmt.Printf("%s: %d of %d jobs have succeeded\n", run.State, run.Counts.GetSucceeded(), run.Jobs)
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case run.State != pb.RunState_RUN_STATE_SUCCEEDED:
		return errors.New("the run did not succeed")
	}
	return nil
}
