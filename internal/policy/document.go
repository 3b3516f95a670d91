package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// These limits bound the time and memory that any file can cost.
const (
	maxSeparators    = 100_000 // the YAML parser allocates up to three nodes for each
	maxDepth         = 32
	maxExpandedNodes = 100_000
	maxExpandedBytes = 4 * MaxSize
	maxProblems      = 1000
)

var (
	yaml12Directive = regexp.MustCompile(`(?m)^%YAML 1\.2\b`)
	jsonEscape      = regexp.MustCompile(`\\[\\/]|(?i)\\ud[89ab]..\\ud[c-f]..`)
)

// file is a policy file being read, and what is wrong with it so far.
type file struct {
	name     string
	problems Problems
	seen     map[Problem]bool
	versions map[string]Versions
}

// report notes a problem, once however many aliases lead to it.
func (f *file) report(line, column int, path, message string) {
	key := Problem{Line: line, Column: column, Message: message}
	if f.seen[key] || f.full() {
		return
	}
	f.seen[key] = true
	f.problems = append(f.problems, Problem{f.name, line, column, path, message})
}

func (f *file) full() bool { return len(f.problems) >= maxProblems }

func (f *file) sortedProblems() Problems {
	slices.SortStableFunc(f.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	if f.full() {
		return append(f.problems, Problem{File: f.name, Message: fmt.Sprintf("stopped after %d problems", maxProblems)})
	}
	return f.problems
}

// document returns the file's one YAML document, or reports why there is none.
func (f *file) document(data []byte) *yaml.Node {
	text, err := decodeText(data)
	if err != nil {
		f.report(0, 0, "", err.Error())
		return nil
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			f.report(1, 1, "", "the policy is empty; `fedmoor init` writes one to start from")
			return nil
		case errors.Is(err, io.EOF):
			return f.bounded(root)
		case err != nil:
			f.reportSyntax(text, err)
			return nil
		case isNull(document.Content[0]): // a stray ---
		case root != nil:
			f.report(document.Line, document.Column, "", "a second YAML document starts here; a policy is one document, so move its rules into the first")
			return nil
		default:
			root = document.Content[0]
		}
	}
}

// decodeText turns a file into the UTF-8 that the YAML parser can safely be given.
func decodeText(data []byte) ([]byte, error) {
	if len(data) > MaxSize {
		return nil, errors.New("the policy is larger than 1 MiB; wildcards in scopes and templates in ids keep it short")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("the policy is not text; save it as UTF-8, or as UTF-16 with a byte order mark")
	}
	if separators(text) > maxSeparators {
		return nil, fmt.Errorf("the policy has more than %d keys and list items; wildcards in scopes and templates in ids keep it short", maxSeparators)
	}
	if json.Valid(text) {
		return jsonEscape.ReplaceAllFunc(text, unescapeForYAML), nil
	}
	// The parser reads 1.2, but refuses a file that says so.
	return yaml12Directive.ReplaceAll(text, []byte("%YAML 1.1")), nil
}

// unescapeForYAML writes out the two escapes of JSON that the YAML parser lacks: \/ and a surrogate pair.
func unescapeForYAML(escape []byte) []byte {
	var character string
	switch {
	case escape[1] == '/':
		return escape[1:]
	case escape[1] == 'u' && json.Unmarshal([]byte(`"`+string(escape)+`"`), &character) == nil:
		return []byte(character)
	}
	return escape
}

// separators counts the characters that can start a key, an item or a comment.
func separators(text []byte) (n int) {
	for i, c := range text {
		switch c {
		case ',', ':', '?', '[', '{':
			n++
		case '-', '#':
			// Only before white space, which includes Unicode's line breaks.
			if i+1 < len(text) && (text[i+1] <= ' ' || text[i+1] > '~') {
				n++
			}
		}
	}
	return n
}

// bounded returns root if it stays small with every alias expanded, so that
// the readers need no limits of their own. An alias inside its own anchor is too deep.
func (f *file) bounded(root *yaml.Node) *yaml.Node {
	nodes, size := 0, 0
	var fits func(n *yaml.Node, depth int) bool
	fits = func(n *yaml.Node, depth int) bool {
		target := dealias(n)
		nodes++
		size += len(target.Value)
		switch {
		case depth > maxDepth:
			f.report(n.Line, n.Column, "", fmt.Sprintf("nested too deeply; the limit is %d levels, aliases included", maxDepth))
			return false
		case nodes > maxExpandedNodes || size > maxExpandedBytes:
			f.report(n.Line, n.Column, "", fmt.Sprintf("with its aliases expanded the policy is too large; the limit is %d values or %d MiB", maxExpandedNodes, maxExpandedBytes>>20))
			return false
		}
		return !slices.ContainsFunc(target.Content, func(child *yaml.Node) bool { return !fits(child, depth+1) })
	}
	if !fits(root, 1) {
		return nil
	}
	return root
}

func dealias(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }
