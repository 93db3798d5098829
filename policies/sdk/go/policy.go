// Package cleanup is the SDK for `kubectl cleanup` policies in Go.
//
// A policy reads objects with [List] and proposes steps with [Run.Propose]. The host checks, shows,
// backs up and carries out those steps. A policy keeps no state between evaluations.
package cleanup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	_ "kubectl-cleanup/cleanup/internal/args"
	"kubectl-cleanup/cleanup/internal/host"
)

// A Policy is a struct whose tagged fields are its parameters:
//
//	Prefix string `flag:"prefix" default:"scratch-" help:"What their names start with"`
//
// A parameter is a string, []string, bool, int, int64 or time.Duration. After its name, the tag
// `flag` may say `required`, `optional` and `positional`. A string, a number or a duration with no
// default is required, unless it is `optional`. The tag `choices` lists the only values allowed.
type Policy interface {
	Manifest() Manifest
	// Evaluate returns nil when the proposed steps are all that there is to do, or [Waiting].
	// After any other error, none of its steps run.
	Evaluate(run *Run) error
}

// Waiting asks for another evaluation when what this one read changes. It says what for.
type Waiting string

func (w Waiting) Error() string { return string(w) }

// Export makes P the policy of this program. Call it in init.
func Export[P Policy]() {
	host.Describe = func() string {
		var policy P
		return encode(struct {
			Manifest
			Parameters []parameter `json:"parameters,omitempty"`
		}{policy.Manifest(), parametersOf(reflect.TypeFor[P]())})
	}
	host.Evaluate = func(request string) (host.Answer, string) {
		err := evaluate[P](request)
		return answer(cmp.Or(misread, err))
	}
}

func answer(err error) (host.Answer, string) {
	if err == nil {
		return host.Done, ""
	}
	// errors.As would also find a Waiting that is joined to a real failure.
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		if waiting, waits := cause.(Waiting); waits {
			return host.Waiting, valid(string(waiting))
		}
	}
	return host.Failed, valid(err.Error())
}

func evaluate[P Policy](text string) error {
	var request struct {
		Run
		Arguments        map[string]json.RawMessage
		OlderThanSeconds float64
	}
	if err := json.Unmarshal([]byte(text), &request); err != nil {
		return fmt.Errorf("cannot understand the request: %w", err)
	}
	var policy P
	if err := fill(reflect.ValueOf(&policy).Elem(), request.Arguments); err != nil {
		return err
	}
	request.OlderThan = fromSeconds(request.OlderThanSeconds)
	return policy.Evaluate(&request.Run)
}

// encode panics on what JSON cannot hold, which stops the policy before any of its steps run.
func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// valid is for text that goes to the host, which takes nothing but UTF-8.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
