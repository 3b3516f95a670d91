package reconcile

import (
	"slices"
	"time"

	"github.com/fedmoor/fedmoor/internal/azure"
	"github.com/fedmoor/fedmoor/internal/record"
)

// Past these, unfinished work is left to the next sweep.
const (
	maxPolls  = 750 // about six hours
	maxErrors = 10  // about forty minutes
)

// Unfinished reports whether another pass can get further without anyone's help.
func (p *Plan) Unfinished() bool {
	_, again := p.Next(&record.Tries{})
	return again
}

// Next says when to make the next pass, if at all, and counts it in tries.
func (p *Plan) Next(tries *record.Tries) (after time.Duration, again bool) {
	var poll, retry bool
	var holdOff time.Duration
	for _, s := range p.Steps {
		if s.State == Planned || s.State == Waiting && s.poll {
			poll = true
		} else if s.State == Waiting && s.retry {
			if !retry || s.holdOff < holdOff {
				holdOff = s.holdOff
			}
			retry = true
		}
	}
	switch {
	case poll && tries.Polls < maxPolls:
		// Most updates end within minutes, and someone may be watching.
		limit := 15 * time.Second
		if tries.Polls > 20 {
			limit = 30 * time.Second
		}
		tries.Polls++
		return azure.Backoff(tries.Polls-1, time.Second, limit), true
	case retry && tries.Errors < maxErrors:
		tries.Errors++
		return max(holdOff, azure.Backoff(tries.Errors-1, 8*time.Second, 10*time.Minute)), true
	}
	return 0, false
}

// Troubled reports whether a step waits for an error to pass.
func (p *Plan) Troubled() bool {
	return slices.ContainsFunc(p.Steps, func(s *Step) bool { return s.State == Waiting && s.retry })
}

// Outstanding is what is left of the request for the next pass. A prune that
// has been done must not linger, or it would act on a policy that came after it.
func (p *Plan) Outstanding() record.Ask {
	ask := p.Observed.Ask
	if !slices.ContainsFunc(p.Steps, func(s *Step) bool { return !s.Settled() && (s.Action == Delete || s.Object.Kind == WholeCluster) }) {
		ask.Prune, ask.Named = false, false
	}
	return ask
}
