package cloud

import (
	"iter"
	"slices"
	"strings"
)

// A table is a map that can also be walked in key order from any point, so that
// a page of a list costs the same however large the fleet is. The zero value is empty.
type table[T any] struct {
	rows map[string]T
	keys []string
}

func (t *table[T]) get(key string) T { return t.rows[key] }

func (t *table[T]) put(key string, row T) {
	if t.rows == nil {
		t.rows = map[string]T{}
	}
	if i, found := slices.BinarySearch(t.keys, key); !found {
		t.keys = slices.Insert(t.keys, i, key)
	}
	t.rows[key] = row
}

func (t *table[T]) remove(key string) {
	if i, found := slices.BinarySearch(t.keys, key); found {
		t.keys = slices.Delete(t.keys, i, i+1)
		delete(t.rows, key)
	}
}

// scan yields the rows whose keys have one of the prefixes and are not before from.
// The prefixes must be in order and must not overlap.
func (t *table[T]) scan(from string, prefixes ...string) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, prefix := range prefixes {
			start, _ := slices.BinarySearch(t.keys, max(prefix, from))
			for _, key := range t.keys[start:] {
				if !strings.HasPrefix(key, prefix) {
					break
				}
				if !yield(key, t.rows[key]) {
					return
				}
			}
		}
	}
}

// under returns a copy of the rows whose keys have the prefix.
func (t *table[T]) under(prefix string) []T {
	var rows []T
	for _, row := range t.scan("", prefix) {
		rows = append(rows, row)
	}
	return rows
}
