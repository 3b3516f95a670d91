package eventgrid

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Schema is the envelope in which a subscription delivers events.
type Schema int

// The two schemas that a system topic offers.
const (
	EventGridSchema Schema = iota
	CloudEventsSchema
)

// Event is an event in no particular schema.
type Event struct {
	ID          string          `json:"id"`
	Topic       string          `json:"topic"`
	Subject     string          `json:"subject"`
	Type        string          `json:"eventType"`
	Time        time.Time       `json:"eventTime"`
	DataVersion string          `json:"dataVersion"`
	Data        json.RawMessage `json:"data"`
}

// CloudEvent is an event in the CloudEvents 1.0 schema.
type CloudEvent struct {
	SpecVersion string          `json:"specversion"`
	ID          string          `json:"id"`
	Source      string          `json:"source"`
	Subject     string          `json:"subject,omitempty"`
	Type        string          `json:"type"`
	Time        time.Time       `json:"time,omitzero"`
	Data        json.RawMessage `json:"data,omitempty"`
}

// Encode returns the event as one JSON object.
func (e Event) Encode(schema Schema) ([]byte, error) {
	if schema == CloudEventsSchema {
		return json.Marshal(CloudEvent{"1.0", e.ID, e.Topic, e.Subject, e.Type, e.Time.UTC(), e.Data})
	}
	e.Time = e.Time.UTC()
	return json.Marshal(struct {
		Event
		MetadataVersion string `json:"metadataVersion"`
	}{e, "1"})
}

// Filter picks a subscription's events. It has the JSON form that ARM gives it.
// Every part must hold; the zero value passes everything.
type Filter struct {
	IncludedEventTypes     []string         `json:"includedEventTypes,omitempty"`
	SubjectBeginsWith      string           `json:"subjectBeginsWith,omitempty"`
	SubjectEndsWith        string           `json:"subjectEndsWith,omitempty"`
	IsSubjectCaseSensitive bool             `json:"isSubjectCaseSensitive,omitempty"`
	AdvancedFilters        []AdvancedFilter `json:"advancedFilters,omitempty"`
}

// AdvancedFilter compares one field, such as data.operationName, with any of
// several values, ignoring case. Only the string operators are simulated.
type AdvancedFilter struct {
	OperatorType string   `json:"operatorType"`
	Key          string   `json:"key"`
	Values       []string `json:"values"`
}

var stringOperators = map[string]func(field, value string) bool{
	"StringIn":         func(field, value string) bool { return field == value },
	"StringContains":   strings.Contains,
	"StringBeginsWith": strings.HasPrefix,
	"StringEndsWith":   strings.HasSuffix,
}

// operator returns the filter's comparison, or nil if there is no such operator.
func (f AdvancedFilter) operator() (compare func(field, value string) bool, negated bool) {
	name := strings.Replace(f.OperatorType, "StringNot", "String", 1)
	return stringOperators[name], name != f.OperatorType
}

func (f AdvancedFilter) passes(encoded []byte) bool {
	compare, negated := f.operator()
	field := gjson.GetBytes(encoded, f.Key)
	found := field.Type == gjson.String && slices.ContainsFunc(f.Values, func(value string) bool {
		return compare(strings.ToLower(field.Str), strings.ToLower(value))
	})
	return found != negated
}

func (f Filter) passes(e Event, encoded []byte) bool {
	fold := strings.ToLower
	if f.IsSubjectCaseSensitive {
		fold = strings.Clone
	}
	included := func(name string) bool { return strings.EqualFold(name, e.Type) }
	return (len(f.IncludedEventTypes) == 0 || slices.ContainsFunc(f.IncludedEventTypes, included)) &&
		strings.HasPrefix(fold(e.Subject), fold(f.SubjectBeginsWith)) &&
		strings.HasSuffix(fold(e.Subject), fold(f.SubjectEndsWith)) &&
		!slices.ContainsFunc(f.AdvancedFilters, func(a AdvancedFilter) bool { return !a.passes(encoded) })
}
