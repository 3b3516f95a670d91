package reconcile

import (
	"cmp"
	"slices"
	"time"

	"github.com/fedmoor/fedmoor/internal/kube"
	"github.com/fedmoor/fedmoor/internal/policy"
	"github.com/fedmoor/fedmoor/internal/record"
	"github.com/fedmoor/fedmoor/internal/vault"
)

// mintGrace is how long a Secret that no vault version names may belong to a rotation still under way.
const mintGrace = 15 * time.Minute

func credentialLabel(ref vault.Ref) string { return vault.Digest(ref.Vault.Name(), ref.Name) }

func (p *planner) planToken(s *Step, want policy.Credential, have *vault.Secret) {
	ref := refOf(want)
	for _, object := range p.tokenObjects(want.Token) {
		if need := p.planObject(record.Credentials, want.Origin, object); need != nil {
			need.credential = true
			s.needs = append(s.needs, need)
		}
	}

	write, state := p.credentialWrite(want), p.Tokens[ref]
	reason := p.whyWrite(have, write, want.RotateEvery)
	switch {
	case reason != "":
	case p.asked(have):
		reason = Requested
	case state.Err == nil && state.Value.rejected:
		reason = TokenRejected
	}
	unreachable := cmp.Or(p.lists[list{record.Kind(kube.Secret), p.Live.ID}], state.Err)
	switch {
	case reason == "" && state.Err == nil:
		p.dueAt(renewal(have, want.RotateEvery))
	case unreachable != nil:
		p.failInside(s, unreachable)
	case have == nil:
		s.do(Create, reason, mintToken{write, want})
	default:
		s.do(Rotate, reason, mintToken{write, want})
	}

	for _, binding := range p.bindings(ref) {
		p.claimed[kubeObject(binding.Ref)] = true
		if state.Err == nil && have != nil && have.Tags.Binding != binding.Name.Name {
			p.planRevocation(want, binding, have, state.Value.versions)
		}
	}
}

// planRevocation ends a token that is not the current one, once its readers have had time to move on.
func (p *planner) planRevocation(want policy.Credential, binding *kube.Object, current *vault.Secret, versions []vault.Secret) {
	s := p.step(record.Credentials, kubeObject(binding.Ref), "old token "+binding.Name.Name+" of "+secretSubject(refOf(want))).from(want.Origin)
	s.Action, s.credential = Revoke, true
	op := revokeToken{ref: refOf(want), binding: *binding}

	due := binding.Created.Add(mintGrace)
	if i := slices.IndexFunc(versions, func(v vault.Secret) bool { return v.Tags.Binding == binding.Name.Name }); i >= 0 {
		op.version = &versions[i]
		replaced := current.Created
		if next := slices.IndexFunc(versions, func(v vault.Secret) bool { return v.Created.After(op.version.Created) }); next >= 0 {
			replaced = versions[next].Created
		}
		// The vault's times are cut to the second.
		due = replaced.Add(time.Second + want.Token.Overlap)
		if want.Token.Overlap == 0 || p.RevokeNow && p.asked(op.version) {
			due = p.Now
		}
	}
	if p.Now.Before(due) {
		p.dueAt(due)
		s.set(Skipped, AwaitingOverlap, "works until %s, so that its readers can move on; the first pass after that revokes it", due.UTC().Format(time.RFC3339))
		return
	}
	s.Disruptive = p.RevokeNow
	s.do(Revoke, Superseded, op)
}

func (p *planner) dueAt(t time.Time) {
	if p.Due.IsZero() || t.Before(p.Due) {
		p.Due = t
	}
}
