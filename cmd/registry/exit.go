package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"a2aregistry/internal/client"
	"a2aregistry/internal/problem"
)

// Exit codes, which scripts rely on.
const (
	exitFailed      = 1   // the work failed, or the answer is no
	exitUsage       = 2   // the command line is wrong
	exitDenied      = 3   // no valid token, or not the role for this
	exitNotFound    = 4   // no such thing, or no agent fits
	exitUnavailable = 5   // no reply, or a busy one: try again later
	exitPaused      = 6   // the task waits for an answer
	exitInterrupted = 130 // as shells report Ctrl-C
)

type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }
func (e *exitError) Unwrap() error { return e.err }

// exit chooses the exit code for err. A nil err prints nothing more, for a
// command whose output has already said what is wrong.
func exit(code int, err error) error { return &exitError{code, err} }

// usagef reports a mistake in the command line.
func usagef(format string, args ...any) error { return exit(exitUsage, fmt.Errorf(format, args...)) }

// report prints an error with what to do next, and returns the exit code.
func (a *app) report(command *cobra.Command, err error) int {
	code, advice := diagnose(err)
	if chosen, ok := errors.AsType[*exitError](err); ok {
		if code = chosen.code; chosen.err == nil {
			return code
		}
	}
	if code == exitUsage {
		advice = fmt.Sprintf("See '%s --help'.", command.CommandPath())
	}
	if a.json {
		report := map[string]any{"error": err.Error()}
		if refusal, ok := errors.AsType[*problem.Problem](err); ok {
			report["problem"] = refusal
		}
		if a.printJSON(report) == nil {
			return code
		}
	}
	if code != exitInterrupted {
		a.notef("registry: %s\n", prose(err.Error()))
	}
	if advice != "" {
		a.notef("%s\n", advice)
	}
	return code
}

func diagnose(err error) (code int, advice string) {
	refusal, refused := errors.AsType[*problem.Problem](err)
	switch {
	case errors.Is(err, context.Canceled):
		return exitInterrupted, ""
	case errors.Is(err, client.ErrUnreachable):
		return exitUnavailable, "Start one with 'registry serve', or name a running one with --server or REGISTRY_SERVER."
	case !refused:
		return exitFailed, ""
	}
	switch refusal.Status {
	case http.StatusUnauthorized:
		return exitDenied, "Pass a token with --token or REGISTRY_TOKEN, or name the server's data folder with --data."
	case http.StatusForbidden:
		return exitDenied, ""
	case http.StatusNotFound:
		return exitNotFound, ""
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusBadGateway, http.StatusGatewayTimeout:
		if refusal.RetryAfter > 0 {
			advice = fmt.Sprintf("Try again in %s.", refusal.RetryAfter)
		}
		return exitUnavailable, advice
	case http.StatusInternalServerError:
		return exitFailed, "Request id: " + refusal.RequestID
	}
	return exitFailed, ""
}
