package cleanup

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// Below this depth a field is taken whole.
const maxDepth = 10

// fieldsOf gives the tree of the fields that encoding/json reads into a type. In it, true stands
// for a whole value. `outer` are the structs that it lies in.
func fieldsOf(t reflect.Type, outer []reflect.Type) any {
	if decodesItself(t) || len(outer) >= maxDepth || slices.Contains(outer, t) {
		return true
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return fieldsOf(t.Elem(), outer)
	case reflect.Struct:
		return fieldsOfStruct(t, append(outer, t))
	}
	return true
}

func fieldsOfStruct(t reflect.Type, outer []reflect.Type) any {
	tree := map[string]any{}
	add := func(name string, below any) {
		if _, twice := tree[name]; twice {
			below = true
		}
		tree[name] = below
	}
	for i := range t.NumField() {
		field := t.Field(i)
		tag := field.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		switch {
		case tag == "-" || !field.IsExported() && !field.Anonymous:
		case name != "":
			add(name, fieldsOf(field.Type, outer))
		case field.Anonymous:
			embedded, known := fieldsOf(field.Type, outer).(map[string]any)
			if !known {
				return true
			}
			for name, below := range embedded {
				add(name, below)
			}
		default:
			// Without a tag, it matches its name in any case, and the host needs the exact one.
			return true
		}
	}
	return tree
}

func decodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}
