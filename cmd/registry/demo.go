package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"a2aregistry/internal/demo"
)

// demoPace is slow enough to see that a task's steps arrive one by one.
const demoPace = 150 * time.Millisecond

func (a *app) demoCommand() *cobra.Command {
	var config demo.Config
	var listen string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Take a tour with sample agents, then try it yourself",
		Long: "Run a registry and a few signed sample agents on this machine, show the main job, and stay up " +
			"with commands to try. It needs no network, and leaves nothing behind.",
		Args: needs(),
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if a.json {
				return usagef("the demo is for people, and has no JSON form")
			}
			config.Listener, err = net.Listen("tcp", listen)
			if err != nil && !command.Flags().Changed("listen") {
				config.Listener, err = net.Listen("tcp", "127.0.0.1:0")
			}
			if err != nil {
				return fmt.Errorf("%w; choose another address with --listen", err)
			}
			if isTerminal(a.stdout) {
				config.Pace, config.Color = demoPace, a.getenv("NO_COLOR") == ""
			}
			config.Out, config.Command, config.Program, config.Version = a.stdout, a.demoStep, programName(), version()
			config.Log = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
			if err := demo.Run(command.Context(), config); config.Exit || !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		},
	}
	command.Flags().StringVar(&listen, "listen", strings.TrimPrefix(defaultServer, "http://"), "the registry's `ADDRESS`; a free port if the default is taken")
	command.Flags().StringVar(&config.Embedding, "embedding", "off", "also search by meaning with this `MODEL`, which may be downloaded")
	command.Flags().BoolVar(&config.Exit, "exit", false, "stop after the tour")
	return command
}

// demoStep runs a command of the tour. It sees none of the person's variables,
// which may name their real registry.
func (a *app) demoStep(ctx context.Context, dir string, answers io.Reader, args ...string) int {
	step := &app{stdin: answers, stdout: a.stdout, stderr: a.stdout, interactive: true, getenv: func(string) string { return "" }}
	return step.run(ctx, append([]string{"--data", dir}, args...))
}

// programName is what the person types to run this program again.
func programName() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/registry"
	}
	return os.Args[0]
}
