package a2aproxy

import (
	"errors"
	"time"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/store"
	"a2aregistry/wire"
)

// The registry's own words for a task that it ends.
const (
	reasonUnknownOutcome = "The outcome is unknown: the agent may have received the message, so the registry will not send it again."
	reasonInterrupted    = "The registry stopped before the agent replied."
	reasonForgotten      = "The agent no longer knows this task."
	reasonRemoved        = "The agent was removed from the registry."
)

func unavailable(after time.Duration, format string, args ...any) *wire.Error {
	err := wire.Errorf(wire.Unavailable, format, args...)
	err.RetryAfter = after
	return err
}

func errDraining() error {
	return unavailable(time.Second, "this registry process is shutting down; try again, and resume a stream with Last-Event-ID")
}

func errUnwritable() error {
	return unavailable(5*time.Second, "the registry cannot record new work, since its disk is full or its database is down; nothing was sent")
}

// errNoAgent is the same for an agent that is hidden and one that does not exist.
func errNoAgent(id string) error {
	return wire.Errorf(wire.NotFound, "there is no agent %.100q that you may call", id)
}

// errNoTask is the same for another caller's task and one that does not exist.
func errNoTask(id string) error {
	return wire.Errorf(wire.TaskNotFound, "you have no task %.100q", id)
}

func errOtherAgent(code wire.Code, task *store.Task) error {
	return wire.Errorf(code, "task %s is at agent %s, and means nothing to another agent; to pass on its result, send its artifact", task.ID, task.AgentID)
}

func errWithdrawn(agentID string) error {
	return wire.Errorf(wire.Forbidden, "agent %s is no longer open to you; your tasks there can still be read and cancelled", agentID)
}

func errFinished(task *store.Task, cannot string) error {
	return wire.Errorf(wire.UnsupportedOperation, "task %s has finished, so it cannot %s", task.ID, cannot)
}

// public words a failure of the ledger for callers.
func public(err error) error {
	switch {
	case errors.Is(err, ledger.ErrUnwritable):
		return errUnwritable()
	case errors.Is(err, ledger.ErrClosed):
		return errDraining()
	}
	return err
}

// told returns what may be shown of an error from an agent.
func told(err error) *wire.Error {
	if public, ok := errors.AsType[*wire.Error](err); ok {
		return public
	}
	return wire.Errorf(wire.BadGateway, "the agent did not answer")
}
