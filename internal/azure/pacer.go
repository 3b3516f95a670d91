package azure

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/time/rate"
)

const (
	readTimeout  = 15 * time.Second
	writeTimeout = time.Minute

	// calmAfter is how long a limit must go unused before we trust that Azure has refilled it.
	calmAfter = time.Minute
)

// pacer lets requests go at full speed until Azure answers 429. From then on,
// calls of that kind wait out Retry-After and keep to the published rates.
// A 429 does not say which limit was hit, so all of the call's limits apply.
type pacer struct {
	mu      sync.Mutex
	paced   map[string]time.Time // by call: until when
	buckets map[bucket]*valve
}

type valve struct {
	limiter *rate.Limiter
	closed  time.Time // until the end of Retry-After
	used    time.Time
}

func newPacer() *pacer { return &pacer{paced: map[string]time.Time{}, buckets: map[bucket]*valve{}} }

// Do implements [policy.Policy]. The time-out starts after the wait, which is not the server's fault.
func (p *pacer) Do(req *policy.Request) (*http.Response, error) {
	ctx, limits := req.Raw().Context(), buckets(req.Raw())
	for _, b := range limits {
		if err := p.wait(ctx, b); err != nil {
			return nil, err
		}
	}
	timeout := writeTimeout
	if req.Raw().Method == http.MethodGet {
		timeout = readTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	resp, err := req.WithContext(ctx).Next()
	if err == nil && resp.StatusCode == http.StatusTooManyRequests {
		p.throttle(limits, retryAfter(resp))
	}
	return resp, err
}

func (p *pacer) wait(ctx context.Context, b bucket) error {
	reservation, at := p.reserve(b)
	if reservation == nil {
		return nil
	}
	if deadline, ok := ctx.Deadline(); ok && at.After(deadline) {
		reservation.Cancel()
		problem := Later(Throttled, "Azure is throttling these calls")
		problem.RetryAfter = time.Until(at)
		return problem
	}
	return Sleep(ctx, time.Until(at))
}

// reserve returns nil while the call is not being paced.
func (p *pacer) reserve(b bucket) (*rate.Reservation, time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if !now.Before(p.paced[b.call]) {
		return nil, now
	}
	v := p.valve(b)
	from := latest(now, v.closed)
	reservation := v.limiter.ReserveN(from, 1)
	v.used = from.Add(reservation.DelayFrom(from))
	if v.used.After(now) {
		p.paced[b.call] = latest(p.paced[b.call], v.used.Add(calmAfter))
	}
	return reservation, v.used
}

func (p *pacer) throttle(limits []bucket, after time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(p.buckets, func(_ bucket, v *valve) bool { return now.Sub(v.used) > calmAfter })
	for _, b := range limits {
		p.paced[b.call] = latest(p.paced[b.call], now.Add(after+calmAfter))
	}
	v := p.valve(limits[0])
	v.closed = latest(v.closed, now.Add(after))
	v.used = latest(v.used, v.closed)
}

func (p *pacer) valve(b bucket) *valve {
	if p.buckets[b] == nil {
		p.buckets[b] = &valve{limiter: rate.NewLimiter(b.rate, 1)}
	}
	return p.buckets[b]
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
