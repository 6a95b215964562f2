// Package demo runs a registry and sample agents on loopback, and shows the
// main job by running the program's own commands against them.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"time"

	"a2aregistry/internal/client"
	"a2aregistry/internal/datadir"
	"a2aregistry/internal/demo/sample"
	"a2aregistry/internal/server"
)

// Config describes one run of the demo.
type Config struct {
	// Listener is where the registry serves. Run closes it.
	Listener net.Listener
	// Embedding is the search model, as the serve command takes it.
	Embedding string
	// Pace is how long the sample agents take over each step.
	Pace time.Duration
	// Exit ends the demo after the tour. Otherwise it lasts until it is stopped.
	Exit bool
	// Command runs a command line against the registry whose data folder is dir,
	// reading the answers to its questions from answers. It returns the exit code.
	Command func(ctx context.Context, dir string, answers io.Reader, args ...string) int
	// Program is how the person runs this program.
	Program string
	Out     io.Writer
	// Color allows bold and dim text.
	Color   bool
	Version string
	Log     *slog.Logger
}

// Run gives the tour, in a temporary folder that it removes.
func Run(ctx context.Context, config Config) (err error) {
	defer config.Listener.Close()
	dir, err := os.MkdirTemp("", "registry-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	sites, err := sample.Start(config.Pace)
	if err != nil {
		return fmt.Errorf("start the sample agents: %w", err)
	}
	defer sites.Close()

	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	registry, err := server.Open(ctx, server.Config{
		Data: dir, Embedding: config.Embedding, AllowNetworks: loopback, AllowWebhookNetworks: loopback,
		Version: config.Version, Log: config.Log,
	}, config.Listener)
	if err != nil {
		return err
	}
	token, err := datadir.AdminToken.Read(dir)
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() {
		defer stop()
		stopped <- registry.Run(ctx)
	}()
	defer func() {
		stop()
		err = errors.Join(err, <-stopped)
	}()
	if err != nil {
		return err
	}

	t := &tour{Config: config, dir: dir, sites: sites, admin: client.New(registry.URL, token)}
	if err := t.give(ctx); err != nil || config.Exit {
		return err
	}
	link, err := registry.SignInLink(ctx, token)
	if err != nil {
		return err
	}
	t.invite(link)
	<-ctx.Done()
	return nil
}
