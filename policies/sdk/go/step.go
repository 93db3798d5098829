package cleanup

import "time"

// Step is something for the host to do. Make one with Delete, Patch, Create or Await.
type Step struct {
	// After are the steps that must be done first. Steps tied this way are held back together.
	After []Proposed
	// Settle is how long the step must hold without a break.
	Settle time.Duration
	// Tag is a word that the metrics count it under.
	Tag string
	// Storage is the quantity that the target holds, for `scan` to add up.
	Storage string
	// Sensitive has the target backed up only as a Secret is.
	Sensitive bool
	// NotRestored is why `restore` should bring back the target of a delete only by name.
	NotRestored string
	// UnlessNeeded has the host hold a delete back if an object that stays needs what it removes.
	UnlessNeeded bool

	// For a delete: Since is the time that --older-than counts from, if it is later than the
	// creation. Takes are the objects that someone else will delete because of this step.
	Propagation     Propagation
	ClearFinalizers bool
	Since           time.Time
	Takes           []Target

	// For a create.
	Cluster Cluster

	action, reason string
	target         Target
	kind           Type
	body           any
}

type Propagation string

const (
	Background Propagation = "Background"
	Foreground Propagation = "Foreground"
	Orphan     Propagation = "Orphan"
)

// Proposed names a step of this evaluation.
type Proposed struct {
	// The host's number plus one, so that the zero value names nothing.
	number uint32
}

func Delete(target Target, reason string) Step {
	return Step{action: "delete", target: target, reason: reason}
}

// Patch applies a JSON merge patch, in which nil removes a field. It takes no struct, whose unset
// fields would do the same.
func Patch(target Target, patch map[string]any, reason string) Step {
	return Step{action: "patch", target: target, body: patch, reason: reason}
}

// Create makes an object, which has apiVersion, kind and metadata.name.
func Create(kind Type, object any, reason string) Step {
	return Step{action: "create", kind: kind, body: object, reason: reason}
}

// Await waits until the target is gone.
func Await(target Target, reason string) Step {
	return Step{action: "await", target: target, reason: reason}
}

func (s Step) encode() string {
	wire := struct {
		Action          string      `json:"action"`
		Reason          string      `json:"reason"`
		Target          *uint32     `json:"target,omitempty"`
		Body            any         `json:"body,omitempty"`
		Type            Type        `json:"type,omitzero"`
		Cluster         Cluster     `json:"cluster,omitzero"`
		Propagation     Propagation `json:"propagation,omitempty"`
		ClearFinalizers bool        `json:"clearFinalizers,omitempty"`
		Since           time.Time   `json:"since,omitzero"`
		Takes           []uint32    `json:"takes,omitempty"`
		SettleSeconds   float64     `json:"settleSeconds,omitempty"`
		After           []uint32    `json:"after,omitempty"`
		Tag             string      `json:"tag,omitempty"`
		Storage         string      `json:"storage,omitempty"`
		Sensitive       bool        `json:"sensitive,omitempty"`
		NotRestored     string      `json:"notRestored,omitempty"`
		UnlessNeeded    bool        `json:"unlessNeeded,omitempty"`
	}{
		Action: s.action, Reason: s.reason, Body: s.body, Type: s.kind, Cluster: s.Cluster,
		Propagation: s.Propagation, ClearFinalizers: s.ClearFinalizers, Since: s.Since,
		SettleSeconds: s.Settle.Seconds(), Tag: s.Tag, Storage: s.Storage,
		Sensitive: s.Sensitive, NotRestored: s.NotRestored, UnlessNeeded: s.UnlessNeeded,
	}
	if s.target != nil {
		handle := s.target.handle()
		wire.Target = &handle
	}
	for _, taken := range s.Takes {
		wire.Takes = append(wire.Takes, taken.handle())
	}
	for _, earlier := range s.After {
		if earlier.number == 0 {
			panic("a step comes after one that was not proposed")
		}
		wire.After = append(wire.After, earlier.number-1)
	}
	return encode(wire)
}
