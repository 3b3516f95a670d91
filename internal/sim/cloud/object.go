package cloud

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
)

// An object is a JSON object of which the simulator knows only some fields. Paths are dotted.
type object map[string]any

// decode keeps numbers as they were written.
func decode(data []byte) (object, error) {
	if !json.Valid(data) {
		return nil, errors.New("the body is not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var o object
	if err := decoder.Decode(&o); err != nil || o == nil {
		return nil, errors.New("the body is not a JSON object")
	}
	return o, nil
}

func asObject(v any) object {
	switch o := v.(type) {
	case object:
		return o
	case map[string]any:
		return o
	}
	return nil
}

func (o object) get(path string) any {
	key, rest, nested := strings.Cut(path, ".")
	if nested {
		return asObject(o[key]).get(rest)
	}
	return o[key]
}

// set stores a value, making objects on the way. A nil value removes the field.
func (o object) set(path string, value any) {
	key, rest, nested := strings.Cut(path, ".")
	child := asObject(o[key])
	switch {
	case !nested && value == nil:
		delete(o, key)
	case !nested:
		o[key] = value
	case child != nil:
		child.set(rest, value)
	case value != nil:
		child = object{}
		child.set(rest, value)
		o[key] = child
	}
}

// fill sets a field that is missing, null or, as Terraform sends it, "".
func (o object) fill(path string, value any) {
	if old := o.get(path); old == nil || old == "" {
		o.set(path, value)
	}
}

func (o object) object(path string) object { return asObject(o.get(path)) }

func (o object) text(path string) string {
	s, _ := o.get(path).(string)
	return s
}

func (o object) flag(path string) bool {
	b, _ := o.get(path).(bool)
	return b
}

// objects returns the objects in an array.
func (o object) objects(path string) []object {
	items, _ := o.get(path).([]any)
	var objects []object
	for _, item := range items {
		if child := asObject(item); child != nil {
			objects = append(objects, child)
		}
	}
	return objects
}

// anyCase returns the field whose key equals name, ignoring case.
func (o object) anyCase(name string) any {
	for key, value := range o {
		if strings.EqualFold(key, name) {
			return value
		}
	}
	return nil
}

// texts returns the string fields of an object such as tags.
func (o object) texts(path string) map[string]string {
	fields := o.object(path)
	if fields == nil {
		return nil
	}
	texts := make(map[string]string, len(fields))
	for key, value := range fields {
		texts[key], _ = value.(string)
	}
	return texts
}

// textObject is the inverse of texts.
func textObject(texts map[string]string) object {
	if texts == nil {
		return nil
	}
	o := make(object, len(texts))
	for key, value := range texts {
		o[key] = value
	}
	return o
}
