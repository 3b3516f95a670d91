package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/fedmoor/fedmoor/internal/azure"
	"github.com/fedmoor/fedmoor/internal/policy"
	"github.com/fedmoor/fedmoor/internal/record"
)

// Action is what a step does to its object.
type Action string

// The actions.
const (
	None    Action = "none"
	Create  Action = "create"
	Update  Action = "update"
	Delete  Action = "delete"
	Refresh Action = "refresh" // read a credential again; if it has changed, the step ends as Rotate
	Rotate  Action = "rotate"
	Revoke  Action = "revoke"
)

// State is how far a step has come.
type State string

// The states.
const (
	InPlace  State = "inPlace"
	Planned  State = "planned"
	Done     State = "done"
	Waiting  State = "waiting"
	Blocked  State = "blocked"
	Failed   State = "failed"
	Reported State = "reported" // report mode holds it
	Skipped  State = "skipped"  // worth knowing, and in nobody's way
)

// The kinds of step that are not about an object of ours.
const (
	WholeCluster     record.Kind = "Cluster"
	OIDCIssuer       record.Kind = "OIDCIssuer"
	WorkloadIdentity record.Kind = "WorkloadIdentity"
	Addon            record.Kind = "SecretsProviderAddon"
)

// Step is one thing that the policy asks for, or that is ours and no longer wanted.
type Step struct {
	Area    record.Area   `json:"area"`
	Subject string        `json:"subject"`
	Object  record.Object `json:"object"`
	Action  Action        `json:"action"`
	State   State         `json:"state"`
	Before  string        `json:"before,omitempty"`
	After   string        `json:"after,omitempty"`

	Rule     string `json:"rule,omitempty"`
	Position string `json:"position,omitempty"`
	Reason   string `json:"reason"`
	Message  string `json:"message,omitempty"`
	Snippet  string `json:"snippet,omitempty"` // lines to paste elsewhere

	Irreversible bool     `json:"irreversible,omitempty"`
	Disruptive   bool     `json:"disruptive,omitempty"`
	Warnings     []string `json:"warnings,omitempty"`

	op         operation
	needs      []*Step // run first; if one does not get done, this one waits
	report     bool
	credential bool          // rotating is about it
	next       comeback      // while it is Waiting
	holdOff    time.Duration // the least that it waits
}

// An operation is the data that a planned step runs on.
type operation interface {
	run(ctx context.Context, p *pass) (outcome, error)
}

type outcome struct {
	action Action // set where it turned out to be another than planned
	again  bool   // there may be more to do now
}

func (s *Step) from(origin policy.Origin) *Step {
	s.Rule, s.Position, s.report = origin.Rule, origin.Position, origin.Report
	return s
}

func (s *Step) set(state State, reason, format string, args ...any) {
	s.State, s.Reason, s.Message = state, reason, fmt.Sprintf(format, args...)
}

// do plans op, unless report mode holds it. No other code makes a step runnable.
func (s *Step) do(action Action, reason string, op operation) {
	s.Action, s.Reason = action, reason
	if s.report {
		s.State = Reported
		return
	}
	s.State, s.op = Planned, op
}

// await waits for something that Azure is doing, and will be asked about again.
func (s *Step) await(reason, format string, args ...any) {
	s.set(Waiting, reason, format, args...)
	s.next = poll
}

// follow makes a step share the fate of one that must come first.
func (s *Step) follow(first *Step, reason, what string) {
	switch first.State {
	case Blocked, Failed:
		s.set(Blocked, first.Reason, "needs %s: %s", what, first.Message)
	case Reported:
		s.set(Reported, reason, "follows %s", what)
	default:
		s.set(Waiting, reason, "waits for %s", what)
	}
}

// fail gives the step the verdict on err.
func (s *Step) fail(err error) {
	problem := azure.Classify(err)
	s.Reason, s.Message, s.holdOff = problem.Reason, problem.Message, problem.RetryAfter
	switch problem.Class {
	case azure.RetryLater:
		s.State, s.next = Waiting, comebackFor(problem.Reason)
	case azure.Blocked:
		s.State = Blocked
	case azure.Failed:
		s.State = Failed
	}
}

func (s *Step) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

// Settled reports whether the step is in nobody's way.
func (s *Step) Settled() bool { return s.State == InPlace || s.State == Done || s.State == Skipped }

func (s *Step) String() string { return string(s.Action) + " " + s.Subject }
