package cleanup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"path"
	"reflect"

	"kubectl-cleanup/cleanup/internal/host"
)

// Type is a kind of object. Resource is its lowercase plural.
type Type struct {
	APIVersion string `json:"apiVersion"`
	Resource   string `json:"resource"`
}

// Cluster is a role of the manifest, and perhaps a path on its server. The zero value is the main one.
type Cluster struct{ Role, Prefix string }

func (c Cluster) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Role   string `json:"role"`
		Prefix string `json:"prefix,omitempty"`
	}{cmp.Or(c.Role, "main"), c.Prefix})
}

type Query struct {
	Type    Type    `json:"type"`
	Cluster Cluster `json:"cluster,omitzero"`
	// Namespace is empty for all of them, and for a type that has none.
	Namespace string            `json:"namespace,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Optional lets the evaluation stand if the list is forbidden or its type is not served.
	Optional bool `json:"optional,omitempty"`
}

// Object is one that this evaluation has read.
type Object[T any] struct {
	Name, Namespace, UID string
	// Terminating says that its deletion has already been requested.
	Terminating bool
	Fields      T
	// The host's handle plus one, so that a zero Object names nothing.
	number uint32
}

// String gives "namespace/name", or the name alone.
func (o Object[T]) String() string { return path.Join(o.Namespace, o.Name) }

// A Target is any Object.
type Target interface{ handle() uint32 }

func (o Object[T]) handle() uint32 {
	if o.number == 0 {
		panic("a step or a keep names an Object that no list gave")
	}
	return o.number - 1
}

// List reads a whole list. The host hands over only the fields that T has, so T may be a narrow
// struct of your own, struct{}, or a type of k8s.io/api.
//
// Read the candidates before the lists that they are judged by.
func List[T any](query Query) ([]Object[T], error) { return collect(Stream[T](query)) }

// Get reads one object. Nil means that it does not exist. An empty name stops the policy.
func Get[T any](query Query, name string) (*Object[T], error) {
	all, err := collect(stream[T](query, &name))
	if len(all) == 0 {
		return nil, err
	}
	return &all[0], nil
}

func collect[T any](objects iter.Seq2[Object[T], error]) (all []Object[T], err error) {
	for object, err := range objects {
		if err != nil {
			return nil, err
		}
		all = append(all, object)
	}
	return all, nil
}

// Stream is List for one page at a time. It starts to fetch at once, so streams that are opened
// together are fetched together. An error is its last item. It can be read only once.
func Stream[T any](query Query) iter.Seq2[Object[T], error] { return stream[T](query, nil) }

func stream[T any](query Query, name *string) iter.Seq2[Object[T], error] {
	listing := host.Open(encode(struct {
		Query
		Name   *string `json:"name,omitempty"`
		Fields any     `json:"fields"`
	}{query, name, fieldsOf(reflect.TypeFor[T](), nil)}))
	begun := false
	return func(yield func(Object[T], error) bool) {
		if begun {
			// A second pass would find nothing, which reads as "nothing uses it".
			panic("a stream of " + query.Type.Resource + " is read twice: use List")
		}
		begun = true
		for {
			page, more, err := host.NextPage(listing)
			if err != nil {
				yield(Object[T]{}, err)
			}
			if !more {
				return
			}
			for _, raw := range page {
				object, err := parse[T](query.Type, raw)
				if !yield(object, err) || err != nil {
					return
				}
			}
		}
	}
}

// The host knows of every failed read but this kind. It fails the evaluation, even if it is ignored.
var misread error

func parse[T any](kind Type, raw host.Object) (Object[T], error) {
	object := Object[T]{Name: raw.Name, Namespace: raw.Namespace, UID: raw.UID, Terminating: raw.Terminating}
	if err := json.Unmarshal(raw.Fields, &object.Fields); err != nil {
		misread = fmt.Errorf("cannot understand %s %s: %w", kind.Resource, object, err)
		return Object[T]{}, misread
	}
	object.number = raw.Handle + 1
	return object, nil
}
