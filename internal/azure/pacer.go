package azure

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

const (
	readTimeout  = 15 * time.Second
	writeTimeout = time.Minute

	// calmAfter is how long a limit must go unused before we trust that Azure has refilled it.
	calmAfter = time.Minute

	// All that is under way when a limit runs out is refused, so scarce calls go
	// only a few abreast. One that takes longer than overdue gives up its place.
	abreast = 4
	overdue = time.Second
)

// pacer lets requests go at full speed until Azure answers 429. From then on,
// calls of that kind wait out Retry-After and keep to the published rates.
// A 429 does not say which limit was hit, so all of the call's limits apply.
type pacer struct {
	mu     sync.Mutex
	paced  map[string]time.Time // by call: until when
	valves map[bucket]*valve
	places map[string]chan struct{} // by scarce call: those under way
}

func newPacer() *pacer {
	return &pacer{paced: map[string]time.Time{}, valves: map[bucket]*valve{}, places: map[string]chan struct{}{}}
}

// Do implements [policy.Policy]. The time-out starts after the wait, which is not the server's fault.
func (p *pacer) Do(req *policy.Request) (*http.Response, error) {
	ctx, limits := req.Raw().Context(), buckets(req.Raw())
	leave, err := p.enter(ctx, limits[0])
	if err != nil {
		return nil, err
	}
	defer leave()
	var full []*valve // those that held the request back
	for _, b := range limits {
		if v := p.pacing(b); v != nil {
			leave()
			if waited, err := v.pass(ctx); err != nil {
				return nil, err
			} else if waited {
				full = append(full, v)
				p.keepPacing(b, 0)
			}
		}
	}

	timeout := writeTimeout
	if req.Raw().Method == http.MethodGet {
		timeout = readTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	sent := time.Now()
	resp, err := req.WithContext(ctx).Next()
	if err == nil && resp.StatusCode == http.StatusTooManyRequests {
		p.throttle(limits, full, sent, retryAfter(resp))
	}
	return resp, err
}

// enter waits for a place, if the call is a scarce one. leave may be called more than once.
func (p *pacer) enter(ctx context.Context, b bucket) (leave func(), err error) {
	if !b.scarce() {
		return func() {}, nil
	}
	p.mu.Lock()
	if p.places[b.call] == nil {
		p.places[b.call] = make(chan struct{}, abreast)
	}
	places := p.places[b.call]
	p.mu.Unlock()

	select {
	case places <- struct{}{}:
		free := sync.OnceFunc(func() { <-places })
		timer := time.AfterFunc(overdue, free)
		return func() { timer.Stop(); free() }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// pacing returns the bucket's valve, or nil while its call goes at full speed.
func (p *pacer) pacing(b bucket) *valve {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !time.Now().Before(p.paced[b.call]) {
		return nil
	}
	return p.valve(b)
}

// keepPacing notes that the bucket has nothing to spare now, nor for d.
func (p *pacer) keepPacing(b bucket, d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.paced[b.call] = latest(p.paced[b.call], time.Now().Add(d+calmAfter))
}

func (p *pacer) throttle(limits []bucket, full []*valve, sent time.Time, after time.Duration) {
	for _, b := range limits {
		p.keepPacing(b, after)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.valves, func(_ bucket, v *valve) bool { return v.idle() })
	narrowest := p.valve(limits[0])
	// One resource that is refused again and again must not slow the others.
	alone := narrowest.shut(after)
	for _, v := range full {
		if v == narrowest || !alone {
			v.cut(sent)
		}
	}
}

func (p *pacer) valve(b bucket) *valve {
	if p.valves[b] == nil {
		p.valves[b] = newValve(b.rate)
	}
	return p.valves[b]
}
