// Calls every function of the host.
package main

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"kubectl-cleanup/cleanup"
)

var configMaps = cleanup.Type{APIVersion: "v1", Resource: "configmaps"}

type Probe struct {
	Words []string      `flag:"words,positional,required" help:"What to do"`
	Count int           `flag:"count" help:"A number"`
	Idle  time.Duration `flag:"idle" default:"1h" help:"A duration"`
}

func (Probe) Manifest() cleanup.Manifest {
	verbs := []cleanup.Verb{cleanup.VerbRead, cleanup.VerbDelete, cleanup.VerbPatch, cleanup.VerbCreate}
	return cleanup.Manifest{
		Name: "probe", Version: "1", Summary: "Probe", Namespace: cleanup.NamespaceTargets,
		Grants: []cleanup.Grant{{Resources: []string{"configmaps", "widgets.example.com"}, Verbs: verbs}},
	}
}

func (p Probe) Evaluate(run *cleanup.Run) error {
	if run.Part != "" {
		run.Note("in the part " + run.Part)
		return nil
	}
	switch p.Words[0] {
	case "fail":
		return errors.New("as asked \xff")
	case "panic":
		panic("as asked")
	case "problem":
		run.Problem("a problem")
		return nil
	}
	run.Note(fmt.Sprint(p.Words, p.Count, p.Idle))
	run.Split("extra")
	run.WakeAt(run.Now.Add(p.Idle))
	widgets := cleanup.Query{Type: cleanup.Type{APIVersion: "example.com/v1", Resource: "widgets"}, Optional: true}
	if _, err := cleanup.List[struct{}](widgets); err != nil {
		run.Warn("no widgets")
	}
	discovery, err := run.Discover(cleanup.Cluster{})
	if err != nil {
		return err
	}
	for _, served := range discovery.Types {
		if served.Type == configMaps {
			run.Note(served.Kind + " is served")
		}
	}
	runtime.GC()
	return write(run)
}

// write patches and creates, and deletes only once it has seen the patch done.
func write(run *cleanup.Run) error {
	all, err := cleanup.List[struct{}](cleanup.Query{Type: configMaps, Namespace: run.Namespace})
	if err != nil {
		return err
	}
	byName := map[string]cleanup.Object[struct{}]{}
	for _, object := range all {
		byName[object.Name] = object
	}
	type object = map[string]any
	mark := cleanup.Patch(byName["marked"], object{"data": object{"mark": "yes"}}, "to mark it")
	metadata := object{"name": "new", "namespace": run.Namespace}
	create := cleanup.Create(configMaps, object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}, "to have it")
	if run.OutcomeOf(create) != cleanup.Done {
		create.After = []cleanup.Proposed{run.Propose(mark)}
		run.Propose(create)
		return cleanup.Waiting("the new one")
	}
	if old, exists := byName["old"]; exists {
		run.Propose(cleanup.Delete(old, "it is replaced"))
	}
	return nil
}

func init() { cleanup.Export[Probe]() }

func main() {}
