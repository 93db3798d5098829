package cleanup

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"kubectl-cleanup/cleanup/internal/host"
)

type inline struct {
	Kind string `json:"kind"`
}

type tree struct {
	Child *tree `json:"child"`
}

func TestATypeAsksForItsFieldsAlone(t *testing.T) {
	for want, value := range map[string]any{
		`{}`:   struct{}{},
		`true`: map[string]any{},
		`{"kind":true,"terms":{"kind":true}}`: struct {
			inline `json:",inline"`
			Terms  []*inline `json:"terms,omitempty"`
			Left   string    `json:"-"`
		}{},
		`{"at":true,"labels":true}`: struct {
			At     *time.Time        `json:"at"`
			Labels map[string]inline `json:"labels"`
		}{},
		`{"untagged":true}`: struct {
			Untagged struct{ ClusterIP string } `json:"untagged"`
		}{},
		`{"child":true}`: tree{},
	} {
		if got := encode(fieldsOf(reflect.TypeOf(value), nil)); got != want {
			t.Errorf("%T asks for %s, not %s", value, got, want)
		}
	}
}

type everyParameter struct {
	Kinds []string      `flag:"kinds,required,positional" choices:"a,b" help:"Which"`
	Keep  int           `flag:"keep" default:"0"`
	Idle  time.Duration `flag:"idle" default:"1m30s"`
	Force bool          `flag:"force"`
	Other string
}

func TestTagsDeclareParameters(t *testing.T) {
	want := `[{"name":"kinds","type":"list","help":"Which","required":true,"positional":true,"choices":["a","b"]},` +
		`{"name":"keep","type":"integer","help":"","default":0},` +
		`{"name":"idle","type":"duration","help":"","default":90},{"name":"force","type":"bool","help":""}]`
	if got := encode(parametersOf(reflect.TypeFor[everyParameter]())); got != want {
		t.Errorf("got %s", got)
	}
}

// declared makes its tag at run time, since `go vet` refuses some of them.
func declared(value any, tag reflect.StructTag) (parameter, error) {
	return declare(reflect.StructField{Name: "A", Type: reflect.TypeOf(value), Tag: tag})
}

func TestAZeroValueHasToBeAskedFor(t *testing.T) {
	for tag, want := range map[reflect.StructTag]bool{
		`flag:"a"`: true, `flag:"a,optional"`: false, `flag:"a" default:""`: false,
	} {
		if got, err := declared("", tag); err != nil || got.Required != want {
			t.Errorf("%s gives %+v, %v", tag, got, err)
		}
	}
	for _, tag := range []reflect.StructTag{`flag:"a" defualt:"b"`, `flag: "a"`, `flag:"a" required:"true"`, `flag:"a" default:b`} {
		if _, err := declared("", tag); err == nil {
			t.Errorf("%s went unnoticed", tag)
		}
	}
	for tag, want := range map[reflect.StructTag]string{`flag:"a" default:"b, c"`: `["b","c"]`, `flag:"a" default:""`: `[]`} {
		if got, _ := declared([]string{}, tag); encode(got.Default) != want {
			t.Errorf("%s gives %+v", tag, got)
		}
	}
}

func TestAFailureIsNeverTakenForWaiting(t *testing.T) {
	for err, want := range map[error]host.Answer{
		nil:                               host.Done,
		Waiting("a"):                      host.Waiting,
		fmt.Errorf("b: %w", Waiting("a")): host.Waiting,
		errors.Join(Waiting("a"), errors.New("b")): host.Failed,
	} {
		if got, _ := answer(err); got != want {
			t.Errorf("%v gives %v", err, got)
		}
	}
}

func TestArgumentsFillThePolicy(t *testing.T) {
	for idle, want := range map[string]time.Duration{"1.5": 1500 * time.Millisecond, "1e11": math.MaxInt64} {
		var got everyParameter
		arguments := map[string]json.RawMessage{"kinds": []byte(`["a"]`), "keep": []byte("3"), "idle": []byte(idle)}
		err := fill(reflect.ValueOf(&got).Elem(), arguments)
		if err != nil || !reflect.DeepEqual(got, everyParameter{Kinds: []string{"a"}, Keep: 3, Idle: want}) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestAStepHasOnlyWhatWasSet(t *testing.T) {
	first, second := Object[struct{}]{number: 1}, Object[int]{number: 2}
	full := Delete(first, "why")
	full.Takes, full.After, full.Settle = []Target{second}, []Proposed{{1}}, time.Minute
	create := Create(Type{"v1", "pods"}, struct{}{}, "why")
	create.Cluster.Prefix = "/p"
	for want, step := range map[string]Step{
		`{"action":"await","reason":"why","target":0}`:                                             Await(first, "why"),
		`{"action":"delete","reason":"why","target":0,"takes":[1],"settleSeconds":60,"after":[0]}`: full,
		`{"action":"create","reason":"why","body":{},"type":{"apiVersion":"v1","resource":"pods"},` +
			`"cluster":{"role":"main","prefix":"/p"}}`: create,
	} {
		if got := step.encode(); got != want {
			t.Errorf("got %s, not %s", got, want)
		}
	}
}

func TestMistakesStopThePolicy(t *testing.T) {
	for name, mistake := range map[string]func(){
		"a zero object": func() { Delete(Object[int]{}, "why").encode() },
		"a zero step":   func() { Step{After: []Proposed{{}}}.encode() },
		"a pointer":     func() { parametersOf(reflect.TypeFor[*everyParameter]()) },
		"a wrong default": func() {
			parametersOf(reflect.TypeOf(struct {
				Idle time.Duration `flag:"idle" default:"soon"`
			}{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("it went unnoticed")
				}
			}()
			mistake()
		})
	}
}
