package cleanup

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

type parameter struct {
	Name       string   `json:"name"`
	Type       string   `json:"type"`
	Help       string   `json:"help"`
	Required   bool     `json:"required,omitempty"`
	Positional bool     `json:"positional,omitempty"`
	Default    any      `json:"default,omitempty"`
	Choices    []string `json:"choices,omitempty"`
	field      []int
}

var parameterTypes = map[reflect.Type]string{
	reflect.TypeFor[string]():        "string",
	reflect.TypeFor[[]string]():      "list",
	reflect.TypeFor[bool]():          "bool",
	reflect.TypeFor[int]():           "integer",
	reflect.TypeFor[int64]():         "integer",
	reflect.TypeFor[time.Duration](): "duration",
}

// parametersOf panics on a wrong tag, which `policy build` then reports.
func parametersOf(policy reflect.Type) (all []parameter) {
	if policy.Kind() != reflect.Struct {
		panic(fmt.Sprintf("a policy is a struct with value receivers, and %s is not", policy))
	}
	for _, field := range reflect.VisibleFields(policy) {
		if !strings.Contains(string(field.Tag), "flag:") {
			continue
		}
		declared, err := declare(field)
		if err != nil {
			panic(fmt.Sprintf("the parameter %s: %v", field.Name, err))
		}
		all = append(all, declared)
	}
	return all
}

func declare(field reflect.StructField) (p parameter, err error) {
	if err := checkTag(string(field.Tag)); err != nil {
		return p, err
	}
	words := strings.Split(field.Tag.Get("flag"), ",")
	p = parameter{Name: words[0], Type: parameterTypes[field.Type], Help: field.Tag.Get("help"), field: field.Index}
	if p.Type == "" || !field.IsExported() {
		return p, fmt.Errorf("it must be an exported string, []string, bool, int, int64 or time.Duration")
	}
	// A zero prefix or age matches everything, so it has to be asked for.
	_, hasDefault := field.Tag.Lookup("default")
	p.Required = !hasDefault && p.Type != "list" && p.Type != "bool"
	for _, word := range words[1:] {
		switch word {
		case "optional":
			p.Required = false
		case "required":
			p.Required = true
		case "positional":
			p.Positional = true
		default:
			return p, fmt.Errorf("%q is not `required`, `optional` or `positional`", word)
		}
	}
	if choices, given := field.Tag.Lookup("choices"); given {
		p.Choices = items(choices)
	}
	if text, given := field.Tag.Lookup("default"); given {
		p.Default, err = parseDefault(p.Type, text)
	}
	return p, err
}

// checkTag refuses what the package reflect would pass over in silence.
func checkTag(tag string) error {
	for tag = strings.TrimSpace(tag); tag != ""; tag = strings.TrimSpace(tag) {
		key, rest, _ := strings.Cut(tag, ":")
		if !slices.Contains([]string{"flag", "help", "default", "choices"}, key) {
			return fmt.Errorf("%q is not `flag`, `help`, `default` or `choices`", key)
		}
		value, err := strconv.QuotedPrefix(rest)
		if err != nil || value[0] != '"' {
			return fmt.Errorf(`write its tag as %s:"VALUE", with no space`, key)
		}
		tag = rest[len(value):]
	}
	return nil
}

func items(text string) []string {
	all := []string{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			all = append(all, item)
		}
	}
	return all
}

func parseDefault(kind, text string) (any, error) {
	switch kind {
	case "list":
		return items(text), nil
	case "bool":
		return strconv.ParseBool(text)
	case "integer":
		return strconv.ParseInt(text, 10, 64)
	case "duration":
		duration, err := time.ParseDuration(text)
		return duration.Seconds(), err
	}
	return text, nil
}

// fill sets the parameters of a policy. Those that have no argument stay zero.
func fill(policy reflect.Value, arguments map[string]json.RawMessage) error {
	for _, p := range parametersOf(policy.Type()) {
		argument, given := arguments[p.Name]
		if !given {
			continue
		}
		var err error
		if field := policy.FieldByIndex(p.field); p.Type == "duration" {
			var seconds float64
			err = json.Unmarshal(argument, &seconds)
			field.SetInt(int64(fromSeconds(seconds)))
		} else {
			err = json.Unmarshal(argument, field.Addr().Interface())
		}
		if err != nil {
			return fmt.Errorf("cannot understand --%s: %w", p.Name, err)
		}
	}
	return nil
}

// fromSeconds stops at the longest Duration: one that wrapped around would make everything old.
func fromSeconds(seconds float64) time.Duration {
	if nanoseconds := seconds * float64(time.Second); nanoseconds < math.MaxInt64 {
		return time.Duration(nanoseconds)
	}
	return math.MaxInt64
}
