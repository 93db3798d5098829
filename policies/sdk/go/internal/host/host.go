// Package host binds wit/policy.wit by the component model's canonical ABI.
package host

// Object is the WIT's record of that name.
type Object struct {
	Handle               uint32
	Name, Namespace, UID string
	Terminating          bool
	Fields               []byte
}

// Answer is a case of the WIT's variant of that name.
type Answer uint8

const (
	Done Answer = iota
	Waiting
	Failed
)

// What the component exports.
var (
	Describe func() string
	Evaluate func(request string) (Answer, string)
)
