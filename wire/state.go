package wire

import "strings"

// State is where a task is in its life. One that A2A does not define is kept
// as it was written, and is neither terminal nor paused.
type State string

// The states of a task.
const (
	StateUnspecified   State = "TASK_STATE_UNSPECIFIED"
	StateSubmitted     State = "TASK_STATE_SUBMITTED"
	StateWorking       State = "TASK_STATE_WORKING"
	StateCompleted     State = "TASK_STATE_COMPLETED"
	StateFailed        State = "TASK_STATE_FAILED"
	StateCanceled      State = "TASK_STATE_CANCELED"
	StateInputRequired State = "TASK_STATE_INPUT_REQUIRED"
	StateRejected      State = "TASK_STATE_REJECTED"
	StateAuthRequired  State = "TASK_STATE_AUTH_REQUIRED"
)

const statePrefix = "TASK_STATE_"

// ParseState reads a state as any version spells it, or by its protobuf
// number, and reports whether A2A defines it.
func ParseState(name string) (State, bool) {
	switch enumName(name, statePrefix) {
	case "", "UNSPECIFIED", "UNKNOWN", "0":
		return StateUnspecified, true
	case "SUBMITTED", "1":
		return StateSubmitted, true
	case "WORKING", "2":
		return StateWorking, true
	case "COMPLETED", "3":
		return StateCompleted, true
	case "FAILED", "4":
		return StateFailed, true
	case "CANCELED", "CANCELLED", "5": // the 0.3 protobuf spells it so
		return StateCanceled, true
	case "INPUT_REQUIRED", "6":
		return StateInputRequired, true
	case "REJECTED", "7":
		return StateRejected, true
	case "AUTH_REQUIRED", "8":
		return StateAuthRequired, true
	}
	return State(name), false
}

func enumName(name, prefix string) string {
	return strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(name, "-", "_")), prefix)
}

// Terminal reports whether the task has ended.
func (s State) Terminal() bool {
	return s == StateCompleted || s == StateFailed || s == StateCanceled || s == StateRejected
}

// Paused reports whether the task waits for its caller.
func (s State) Paused() bool {
	return s == StateInputRequired || s == StateAuthRequired
}

// Settled reports whether the task has ended or is paused, which is when a
// blocking call returns and a stream closes.
func (s State) Settled() bool { return s.Terminal() || s.Paused() }

// Short is the name that 0.3 uses and people read, such as input-required.
func (s State) Short() string {
	known, ok := ParseState(string(s))
	if !ok || known == StateUnspecified {
		return "unknown"
	}
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(string(known), statePrefix), "_", "-"))
}
