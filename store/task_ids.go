package store

import (
	"fmt"

	"github.com/google/uuid"
)

// A task's id is a UUID of version 7, which begins with its time. The context that it
// begins has the same digits under version 8, so that either can be found from the other.
const (
	// TaskIDLength is the length of every task's id.
	TaskIDLength = 36
	versionDigit = 14
)

// NewTaskID returns the id of a task that begins now.
func NewTaskID() string { return uuid.Must(uuid.NewV7()).String() }

// FirstTaskID sorts before the ids of the tasks that began at a time or later, and
// after all others.
func FirstTaskID(at Millis) string {
	return fmt.Sprintf("%08x-%04x", max(at, 0)>>16, max(at, 0)&0xffff)
}

// Context returns the id of the task's context.
func (t *Task) Context() string {
	if t.ContextID != "" {
		return t.ContextID
	}
	return withVersion(t.ID, '7', '8')
}

// OpenerOf returns the id of the task that began a context, if one can have.
func OpenerOf(contextID string) string { return withVersion(contextID, '8', '7') }

func withVersion(id string, from, to byte) string {
	if len(id) != TaskIDLength || id[versionDigit] != from {
		return ""
	}
	return id[:versionDigit] + string(rune(to)) + id[versionDigit+1:]
}
