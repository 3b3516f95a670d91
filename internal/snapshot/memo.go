package snapshot

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/fedmoor/fedmoor/internal/azure"
)

const (
	// maxAge bounds both how stale a reading can be and how long it takes up memory.
	maxAge = 15 * time.Minute
	// errorAge is how long a passing error spares other clusters the same wait.
	errorAge = 5 * time.Second
)

// Reading is the result of a read, and when the read began.
type Reading[V any] struct {
	Value V
	Err   error
	At    time.Time
}

// memo shares reads between passes. Values are never changed in place.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
	swept   time.Time
}

type entry[V any] struct {
	Reading[V]
	loading chan struct{} // nil once loaded
	ended   time.Time
	void    bool // says nothing but that the key must be read again
}

func (e *entry[V]) serves(v View) bool {
	switch {
	case e == nil || e.void || e.At.Before(v.Since) || time.Since(e.At) > maxAge:
		return false
	case e.loading != nil || e.Err == nil || v.KeepErrors:
		return true
	default:
		return azure.Classify(e.Err).Class != azure.RetryLater || time.Since(e.ended) < errorAge
	}
}

// get returns a reading that is fresh enough for v, joining or starting a load if there is none.
func (m *memo[K, V]) get(ctx context.Context, v View, key K, load func() (V, error)) Reading[V] {
	for ctx.Err() == nil {
		m.mu.Lock()
		e := m.entries[key]
		if !e.serves(v) {
			e = &entry[V]{Reading: Reading[V]{At: time.Now()}, loading: make(chan struct{})}
			m.set(key, e)
			m.mu.Unlock()
			return m.load(ctx, e, load)
		}
		reading, loading := e.Reading, e.loading
		m.mu.Unlock()
		if loading == nil {
			return reading
		}
		select {
		case <-loading:
			if !e.void {
				return e.Reading
			}
		case <-ctx.Done():
		}
	}
	return Reading[V]{Err: azure.Classify(ctx.Err())}
}

func (m *memo[K, V]) load(ctx context.Context, e *entry[V], load func() (V, error)) Reading[V] {
	value, err := load()
	m.mu.Lock()
	defer m.mu.Unlock()
	e.Value, e.Err, e.ended = value, err, time.Now()
	// A caller that ran out of time has learned nothing that holds for the next.
	e.void = err != nil && (ctx.Err() != nil || azure.Classify(err).Reason == azure.Throttled)
	close(e.loading)
	e.loading = nil
	return e.Reading
}

// peek returns a good reading that is fresh enough for v, and never loads.
func (m *memo[K, V]) peek(v View, key K) (Reading[V], bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.entries[key]; e.serves(v) && e.loading == nil && e.Err == nil {
		return e.Reading, true
	}
	return Reading[V]{}, false
}

// touched reports whether key was read, written or forgotten at t or later.
func (m *memo[K, V]) touched(key K, t time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.entries[key]
	return e != nil && !e.At.Before(t)
}

// put notes a value that our own write returned.
func (m *memo[K, V]) put(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.set(key, &entry[V]{Reading: Reading[V]{Value: value, At: time.Now()}})
}

// edit carries our own write into a reading. After a failed write, which may
// yet have taken effect, the key is read again.
func (m *memo[K, V]) edit(key K, failed error, change func(V) V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.entries[key]; failed == nil && e != nil && e.loading == nil && e.Err == nil && !e.void {
		m.set(key, &entry[V]{Reading: Reading[V]{Value: change(e.Value), At: e.At}})
	} else {
		m.set(key, &entry[V]{Reading: Reading[V]{At: time.Now()}, void: true})
	}
}

func (m *memo[K, V]) set(key K, e *entry[V]) {
	if m.entries == nil {
		m.entries = map[K]*entry[V]{}
	}
	if time.Since(m.swept) > time.Minute {
		m.swept = time.Now()
		maps.DeleteFunc(m.entries, func(_ K, old *entry[V]) bool { return time.Since(old.At) > maxAge })
	}
	m.entries[key] = e
}
