// The Services whose selector matches no Pod, in Go.
package main

import "kubectl-cleanup/cleanup"

type Policy struct{}

func (Policy) Manifest() cleanup.Manifest {
	return cleanup.Manifest{
		Name:      "idle-services",
		Version:   "0.1.0",
		Summary:   "Delete the Services whose selector matches no Pod",
		Namespace: cleanup.NamespaceTargets,
		Grants: []cleanup.Grant{
			{Resources: []string{"services"}, Verbs: []cleanup.Verb{cleanup.VerbRead, cleanup.VerbDelete}},
			{Resources: []string{"pods"}, Verbs: []cleanup.Verb{cleanup.VerbRead}},
		},
	}
}

func (Policy) Evaluate(run *cleanup.Run) error {
	query := func(resource string) cleanup.Query {
		return cleanup.Query{Type: cleanup.Type{APIVersion: "v1", Resource: resource}, Namespace: run.Namespace}
	}
	services, err := cleanup.List[Service](query("services"))
	if err != nil {
		return err
	}
	labels := map[string][]map[string]string{}
	for pod, err := range cleanup.Stream[Pod](query("pods")) {
		if err != nil {
			return err
		}
		labels[pod.Namespace] = append(labels[pod.Namespace], pod.Fields.Labels)
	}

	for _, service := range services {
		switch selector := service.Fields.Spec.Selector; {
		case len(selector) == 0:
			run.Keep(service, "it has no selector")
		case selectsAny(selector, labels[service.Namespace]):
			run.Keep(service, "it selects a Pod")
		default:
			run.Propose(cleanup.Delete(service, "it selects no Pod"))
		}
	}
	return nil
}

func selectsAny(selector map[string]string, pods []map[string]string) bool {
pods:
	for _, labels := range pods {
		for key, wanted := range selector {
			if value, has := labels[key]; !has || value != wanted {
				continue pods
			}
		}
		return true
	}
	return false
}

func init() { cleanup.Export[Policy]() }

func main() {}
