// Calls every function of the host.
package main

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"kubectl-cleanup/cleanup"
)

var configMaps = cleanup.Type{APIVersion: "v1", Resource: "configmaps"}

type Probe struct {
	Words []string      `flag:"words,positional,required" help:"What to do"`
	Count int           `flag:"count,optional" help:"A number"`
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
	case "misread":
		_, _ = cleanup.List[struct {
			Metadata int `json:"metadata"`
		}](cleanup.Query{Type: configMaps, Namespace: run.Namespace})
		return nil
	case "nameless":
		_, err := cleanup.Get[struct{}](cleanup.Query{Type: configMaps, Namespace: run.Namespace}, "")
		return err
	case "together":
		return readTogether(run, p.Words[1:])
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

// readTogether lists each namespace in a goroutine, and notes how many of its own objects each got.
func readTogether(run *cleanup.Run, namespaces []string) error {
	counts, errs := make([]int, len(namespaces)), make([]error, len(namespaces))
	var group sync.WaitGroup
	for i, namespace := range namespaces {
		group.Add(1)
		go func() {
			defer group.Done()
			all, err := cleanup.List[map[string]any](cleanup.Query{Type: configMaps, Namespace: namespace})
			for _, object := range all {
				if object.Namespace == namespace {
					counts[i]++
				}
			}
			errs[i] = err
		}()
	}
	group.Wait()
	run.Note(fmt.Sprint(counts))
	return errors.Join(errs...)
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
	old, err := cleanup.Get[struct{}](cleanup.Query{Type: configMaps, Namespace: run.Namespace}, "old")
	if old != nil {
		run.Propose(cleanup.Delete(old, "it is replaced"))
	}
	return err
}

func init() { cleanup.Export[Probe]() }

func main() {}
