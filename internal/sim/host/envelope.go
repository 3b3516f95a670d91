package host

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
)

// An input is what a trigger hands to a function.
type input struct {
	summary  string // for the log of invocations
	data     any
	metadata metadata
}

func (in input) envelope(f *function) []byte {
	m := metadata{"sys": map[string]string{
		"MethodName": f.name,
		"UtcNow":     time.Now().UTC().Format("2006-01-02T15:04:05.9999999Z"),
		"RandGuid":   uuid.NewString(),
	}}
	for name, value := range in.metadata {
		m.set(name, value)
	}
	return encode(struct {
		Data     map[string]any
		Metadata metadata
	}{map[string]any{f.trigger.Name: in.data}, m})
}

// metadata is a trigger's binding data, whose names ignore case.
type metadata map[string]any

func (m metadata) set(name string, value any) {
	if strings.HasSuffix(strings.ToLower(name), "trigger") {
		return
	}
	for existing := range maps.Keys(m) {
		if strings.EqualFold(existing, name) {
			name = existing
		}
	}
	m[name] = value
}

// merge adds the fields of a payload that is a JSON object, over the host's own.
func (m metadata) merge(payload string) {
	object := gjson.Parse(payload)
	if !object.IsObject() || !gjson.Valid(payload) {
		return
	}
	for name, value := range object.ForEach {
		switch {
		case value.IsArray() || value.Type == gjson.Null:
		case value.IsObject():
			m.set(name.Str, json.RawMessage(value.Raw))
		case value.Type == gjson.String:
			m.set(name.Str, quoted(value.Str))
		default:
			m.set(name.Str, value.Raw)
		}
	}
}

// quoted is how the host sends a string: it encodes it as JSON, and then
// encodes the result again with the rest of the envelope.
func quoted(s string) string { return string(encode(s)) }

// date is how the host sends a time.
func date(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05-07:00") }

// encode is json.Marshal without HTML escapes, for values that cannot fail.
func encode(v any) []byte {
	var buf bytes.Buffer
	e := json.NewEncoder(&buf)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}
