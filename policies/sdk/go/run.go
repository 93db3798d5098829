package cleanup

import (
	"encoding/json"
	"time"

	"kubectl-cleanup/cleanup/internal/host"
)

// Run is one evaluation.
type Run struct {
	// Namespace is what -n or the context gives. It is empty for all namespaces.
	Namespace string `json:"namespace"`
	// Now is the time by the main cluster's clock. Use it rather than time.Now.
	Now time.Time `json:"now"`
	// OlderThan is what --older-than gives. The host enforces it.
	OlderThan time.Duration `json:"-"`
	// ID is the same in every evaluation of a run and of its saved plan.
	ID string `json:"run"`
	// Part is the name that was given to Split. It is empty in the first part.
	Part string `json:"part"`
	// Roles are those that are bound, other than the main one.
	Roles []string `json:"roles"`
}

// Propose adds a step to the plan. Its result is for the After of later steps.
func (*Run) Propose(step Step) Proposed { return Proposed{host.Propose(step.encode()) + 1} }

// Keep says why a near candidate stays.
func (*Run) Keep(object Target, reason string) { host.Keep(object.handle(), valid(reason)) }

// Protect holds back each step of this evaluation that would delete the object or take it along.
func (*Run) Protect(object Target, reason string) { host.Protect(object.handle(), valid(reason)) }

// Note is a line for the user.
func (*Run) Note(text string) { host.Note(valid(text)) }

// Warn is a line about something that looks wrong.
func (*Run) Warn(text string) { host.Warn(valid(text)) }

// Problem makes the run exit 1 while its steps go on.
func (*Run) Problem(text string) { host.Problem(valid(text)) }

// WakeAt asks for another evaluation at that time, under --watch.
func (*Run) WakeAt(when time.Time) { host.WakeAt(when.Format(time.RFC3339Nano)) }

// Split has the policy evaluated again, concurrently, with that name as Part. A part fails alone.
func (*Run) Split(part string) { host.Split(valid(part), false) }

// SplitOptional is Split for a part whose failure is only a warning.
func (*Run) SplitOptional(part string) { host.Split(valid(part), true) }

type Outcome int

const (
	NotProposed Outcome = iota
	Planned
	Done
	Terminating
	Skipped
	Failed
)

// OutcomeOf says what has become of a step that an earlier evaluation proposed.
func (*Run) OutcomeOf(step Step) Outcome {
	if index, known := host.OutcomeOf(step.encode()); known {
		return Planned + Outcome(index)
	}
	return NotProposed
}

// Discovery is what a cluster serves.
type Discovery struct {
	Types []struct {
		Type       Type
		Kind       string
		Namespaced bool
		Verbs      []string
		Names      []string
	}
	// The types of an Unavailable group are unknown, not absent.
	Unavailable []struct{ Group, Reason string }
	// Partial is true with -f: any other type may exist too.
	Partial bool
}

func (*Run) Discover(cluster Cluster) (discovery Discovery, err error) {
	text, err := host.Discover(encode(cluster))
	if err == nil {
		err = json.Unmarshal([]byte(text), &discovery)
	}
	return discovery, err
}
