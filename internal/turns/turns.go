// Package turns lets goroutines take turns: one at a time by key, or a few at a time.
package turns

import (
	"context"
	"sync"
	"sync/atomic"
)

// Keyed is a mutex for each key. The zero value is ready to use.
type Keyed[K comparable] struct {
	mu    sync.Mutex
	lines map[K]*line
}

type line struct {
	turn   chan struct{}
	people int
}

// Take waits for key's turn. The caller must call done when it is over.
func (k *Keyed[K]) Take(ctx context.Context, key K) (done func(), err error) {
	k.mu.Lock()
	if k.lines == nil {
		k.lines = map[K]*line{}
	}
	l := k.lines[key]
	if l == nil {
		l = &line{turn: make(chan struct{}, 1)}
		k.lines[key] = l
	}
	l.people++
	k.mu.Unlock()

	leave := func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if l.people--; l.people == 0 {
			delete(k.lines, key)
		}
	}
	select {
	case l.turn <- struct{}{}:
		return func() { <-l.turn; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}

// Each calls do for every item, at most width at a time, and waits for them all.
func Each[T any](items []T, width int, do func(i int, item T)) {
	var wg sync.WaitGroup
	var next atomic.Int64
	for range min(width, len(items)) {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(items); i = int(next.Add(1)) - 1 {
				do(i, items[i])
			}
		})
	}
	wg.Wait()
}

// Once is [sync.Once] for a call over the network: those who wait for it can give up.
type Once struct {
	turn Keyed[struct{}]
	ran  bool
	err  error
}

// Do calls f the first time, and returns its error every time.
func (o *Once) Do(ctx context.Context, f func() error) error {
	done, err := o.turn.Take(ctx, struct{}{})
	if err != nil {
		return err
	}
	defer done()
	if !o.ran {
		o.ran, o.err = true, f()
	}
	return o.err
}
