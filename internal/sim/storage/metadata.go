package storage

import (
	"encoding/xml"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const (
	metadataPrefix = "X-Ms-Meta-"
	maxMetadata    = 8 << 10
)

var identifier = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// metadata has lower-case names: net/http does not keep a header name's case.
type metadata map[string]string

func readMetadata(h http.Header) (metadata, error) {
	m, size := metadata{}, 0
	for header := range h {
		name, ok := strings.CutPrefix(header, metadataPrefix)
		if !ok {
			continue
		}
		name, value := strings.ToLower(name), h.Get(header)
		if !identifier.MatchString(name) || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
			return nil, refuse(http.StatusBadRequest, "InvalidMetadata", "Metadata %q needs a C# identifier for a name and printable ASCII for a value.", name)
		}
		m[name] = value
		size += len(name) + len(value)
	}
	if size > maxMetadata {
		return nil, refuse(http.StatusBadRequest, "MetadataTooLarge", "The metadata has %d bytes; the limit is %d.", size, maxMetadata)
	}
	return m, nil
}

func (m metadata) write(h http.Header) {
	for name, value := range m {
		h.Set(metadataPrefix+name, value)
	}
}

// MarshalXML writes one element for each name.
func (m metadata) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	type entry struct {
		XMLName xml.Name
		Value   string `xml:",chardata"`
	}
	var list struct{ Entries []entry }
	for _, name := range slices.Sorted(maps.Keys(m)) {
		list.Entries = append(list.Entries, entry{xml.Name{Local: name}, m[name]})
	}
	return e.EncodeElement(list, start)
}
