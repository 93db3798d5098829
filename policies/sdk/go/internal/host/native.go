//go:build !wasip1

package host

// These let editors and `go test` compile a policy for the author's own machine.

const absent = "there is no host outside the sandbox: run `kubectl cleanup policy test`"

func Open(query string) uint32                        { panic(absent) }
func NextPage(listing uint32) ([]Object, bool, error) { panic(absent) }
func Discover(cluster string) (string, error)         { panic(absent) }
func Propose(step string) uint32                      { panic(absent) }
func OutcomeOf(step string) (uint8, bool)             { panic(absent) }
func Keep(object uint32, reason string)               { panic(absent) }
func Protect(object uint32, reason string)            { panic(absent) }
func Note(text string)                                { panic(absent) }
func Warn(text string)                                { panic(absent) }
func Problem(text string)                             { panic(absent) }
func WakeAt(time string)                              { panic(absent) }
func Split(part string, optional bool)                { panic(absent) }
