package reconcile

import (
	"cmp"
	"slices"

	"github.com/fedmoor/fedmoor/internal/policy"
	"github.com/fedmoor/fedmoor/internal/record"
)

// Verdict sums up a plan, or one area of it.
type Verdict struct {
	State   record.State `json:"state"`
	Reason  string       `json:"reason"`
	Message string       `json:"message,omitempty"`
}

// Verdict sums up the whole plan.
func (p *Plan) Verdict() Verdict {
	verdict, o := judge(p.Steps), p.Observed
	frozen := o.Desired.Frozen
	switch {
	case verdict.State != record.Ready:
		return verdict
	case o.Gone && (frozen == nil || len(p.held) == 0 || o.CutOff):
		return Verdict{record.Deleted, ClusterGone, "the cluster does not exist"}
	case frozen == nil:
		return verdict
	case frozen.Reason == policy.Excluded || frozen.Reason == policy.Unmatched || o.CutOff:
		return Verdict{record.Skipped, string(frozen.Reason), frozen.Message}
	default:
		return Verdict{record.Blocked, string(frozen.Reason), frozen.Message}
	}
}

// judge goes by the step that most needs attention.
func judge(steps []*Step) Verdict {
	for _, state := range []State{Blocked, Failed, Planned, Waiting, Reported} {
		i := slices.IndexFunc(steps, func(s *Step) bool { return s.State == state })
		if i < 0 {
			continue
		}
		s := steps[i]
		message := s.Subject + ": " + cmp.Or(s.Message, "to "+string(s.Action))
		if s.Snippet != "" {
			message += "\n" + s.Snippet
		}
		switch state {
		case Planned:
			return Verdict{record.Pending, s.Reason, message}
		case Waiting:
			return Verdict{record.Waiting, s.Reason, message}
		case Reported:
			return Verdict{record.ReportOnly, ReportMode, message + "; report mode writes nothing"}
		default:
			return Verdict{record.Blocked, s.Reason, message}
		}
	}
	return Verdict{State: record.Ready, Reason: InLine}
}

func (v Verdict) condition(area record.Area) record.Condition {
	c := record.Condition{Type: area, Status: record.False, Reason: v.Reason, Message: v.Message}
	if v.State == record.Ready {
		c.Status = record.True
	}
	return c
}
