package reconcile

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/fedmoor/fedmoor/internal/azure"
	"github.com/fedmoor/fedmoor/internal/federation"
	"github.com/fedmoor/fedmoor/internal/policy"
	"github.com/fedmoor/fedmoor/internal/record"
	"github.com/fedmoor/fedmoor/internal/resource"
)

// Claims counts the slots that earlier plans of one run mean to take.
type Claims struct {
	mu    sync.Mutex
	slots map[resource.ID]int
}

// placement is the identity that one federation entry ends up with.
type placement struct {
	step    *Step
	account resource.Namespaced
	trust   *record.Trust // nil where there is none, or it is not known
	unknown error         // why it is not known
	movable bool          // in a pool, and not written yet
}

func ficObject(identity resource.ID, name string) record.Object {
	return record.Object{Kind: record.FIC, Resource: identity, Name: strings.ToLower(name)}
}

func ficSubject(subject string, identity resource.ID) string {
	if account, err := resource.ParseNamespaced(subject); err == nil {
		subject = account.String()
	}
	return "trust of " + subject + " on identity " + identity.Name()
}

func (p *planner) planFederation() {
	claims := &Claims{}
	if p.Survey != nil && p.Survey.Claims != nil {
		claims = p.Survey.Claims
	}
	claims.mu.Lock()
	defer claims.mu.Unlock()
	if claims.slots == nil {
		claims.slots = map[resource.ID]int{}
	}
	for _, want := range p.Desired.Federation {
		placed := p.planTrust(want, claims.slots)
		if placed.trust != nil {
			identity := p.Identities[placed.trust.Identity]
			if identity.Err != nil {
				placed.trust, placed.unknown = nil, identity.Err
			} else {
				placed.trust.ClientID, placed.trust.TenantID = identity.Value.ClientID, identity.Value.TenantID
				p.Trust = append(p.Trust, *placed.trust)
			}
		}
		p.placed = append(p.placed, placed)
	}
}

func (p *planner) planTrust(want policy.Federation, claims map[resource.ID]int) placement {
	fic := federation.New(
		federation.Name(p.Policy.Installation, p.Live.ID, p.Live.Issuer, want.ServiceAccount.Subject()),
		federation.Trust{Issuer: p.Live.Issuer, Subject: want.ServiceAccount.Subject(), Audience: want.Audience},
	)
	s := p.step(record.Federation, record.Object{Kind: record.FIC, Resource: want.Identities[0]}, "trust of "+want.ServiceAccount.String()).from(want.Origin)
	s.Action, s.After = Create, fic.Issuer
	placed := placement{step: s, account: want.ServiceAccount}
	on := func(identity resource.ID, name string) {
		s.Object, s.Subject = ficObject(identity, name), ficSubject(fic.Subject, identity)
		p.claimed[s.Object] = true
		placed.trust = &record.Trust{ServiceAccount: want.ServiceAccount, Identity: identity}
	}
	if len(want.Identities) == 1 {
		s.Subject = ficSubject(fic.Subject, want.Identities[0])
	}
	if fic.Issuer == "" {
		s.follow(p.issuer, AwaitingIssuer, "the issuer")
		placed.unknown = azure.Later(AwaitingIssuer, "waits for the issuer")
		return placed
	}

	if identity, have, found := p.findTrust(want.Identities, fic); found {
		on(identity, have.Name)
		s.Action = None
		switch differences := have.Differences(fic.Trust); {
		case have.Owner == fic.Owner && len(differences) > 0:
			s.Before, s.After = differences[0].Have, differences[0].Want
			s.do(Update, Differs, putFIC{identity, fic})
		case len(differences) > 0:
			placed.trust = nil
			s.set(Blocked, FICConflict, "someone else's FIC %s has this issuer and subject, but %s; correct it, or set audience in the rule", have.Name, differences[0])
		case have.Owner != fic.Owner:
			s.set(InPlace, OwnedByOthers, "someone else's FIC %s gives this trust, and stays theirs", have.Name)
		}
		return placed
	}

	// The cluster may have its place on an identity that could not be read.
	for _, identity := range want.Identities {
		if err := p.FICs[identity].Err; err != nil && (len(want.Identities) == 1 || !absent(err)) {
			s.fail(err)
			placed.unknown = err
			return placed
		}
	}
	identity, used, found := p.findSlot(want, fic, claims)
	if !found {
		p.refuseFull(s, want, claims)
		return placed
	}
	on(identity, fic.Name)
	placed.movable = len(want.Identities) > 1
	claims[identity]++
	s.do(Create, Missing, putFIC{identity, fic})
	if used+1 >= federation.NearlyFull {
		s.warn("identity %s will hold %d of %d FICs; add identities with identityPool before it is full", identity.Name(), used+1, federation.Slots)
	}
	for _, other := range p.FICs[identity].Value {
		if other.NearMiss(fic.Trust) {
			s.warn("someone else's FIC %s looks meant for this and will never match: %s", other.Name, other.Differences(fic.Trust)[0])
		}
	}
	s.warn("Azure allows this issuer and subject once per identity, so Terraform or Bicep cannot add the same pair afterwards")
	return placed
}

// findTrust finds our FIC, or else someone's with the same issuer and subject.
func (p *planner) findTrust(pool []resource.ID, want federation.FIC) (resource.ID, federation.FIC, bool) {
	var ours, theirs []resource.ID
	found := map[resource.ID]federation.FIC{}
	for identity, reading := range p.FICs { // in a survey, far fewer than the pool
		fics := reading.Value
		if have, ok := federation.Find(fics, want.Name); ok && slices.Contains(pool, identity) {
			ours, found[identity] = append(ours, identity), have
		} else if i := slices.IndexFunc(fics, func(f federation.FIC) bool { return f.Issuer == want.Issuer && f.Subject == want.Subject }); i >= 0 && slices.Contains(pool, identity) {
			theirs, found[identity] = append(theirs, identity), fics[i]
		}
	}
	if len(found) == 0 {
		return resource.ID{}, federation.FIC{}, false
	}
	// Writers without a common lock can each place the cluster. All agree on which place counts.
	first := slices.Concat(federation.Rank(p.Live.ID, ours), federation.Rank(p.Live.ID, theirs))[0]
	return first, found[first], true
}

// findSlot picks an identity with room. A rebuilt cluster goes back to the one that it had, so its client id stays.
func (p *planner) findSlot(want policy.Federation, fic federation.FIC, claims map[resource.ID]int) (identity resource.ID, used int, found bool) {
	ranked := federation.Rank(p.Live.ID, want.Identities)
	before := slices.DeleteFunc(slices.Clone(ranked), func(id resource.ID) bool {
		return !slices.ContainsFunc(p.FICs[id].Value, func(f federation.FIC) bool { return f.Owner == fic.Owner && f.Subject == fic.Subject })
	})
	for _, identity := range slices.Concat(before, ranked) {
		used := len(p.FICs[identity].Value) + claims[identity]
		for _, old := range p.FICs[identity].Value {
			if old.Owner == fic.Owner && old.Issuer != fic.Issuer && p.Policy.Cleanup.DeletedClusters {
				used-- // about to be cleaned up
			}
		}
		if p.FICs[identity].Err == nil && used < federation.Slots {
			return identity, used, true
		}
	}
	return resource.ID{}, 0, false
}

func (p *planner) refuseFull(s *Step, want policy.Federation, claims map[resource.ID]int) {
	var used, ours, usable int
	var missing error
	for _, identity := range want.Identities {
		reading := p.FICs[identity]
		if missing = cmp.Or(missing, reading.Err); reading.Err != nil {
			continue
		}
		usable++
		used, ours = used+len(reading.Value)+claims[identity], ours+claims[identity]
		for _, f := range reading.Value {
			if f.Owner.Installation == p.Policy.Installation {
				ours++
			}
		}
	}
	switch {
	case missing != nil:
		s.fail(missing)
	case usable == 1:
		s.set(Blocked, IdentityFull, "identity %s holds %d of %d FICs, %d of them ours; use identityPool with more identities, or free a slot (`fedmoor status` shows who holds them)", want.Identities[0].Name(), used, federation.Slots, ours)
	default:
		s.set(Blocked, IdentityFull, "the pool's %d identities hold %d of %d FICs, %d of them ours; add an identity to identityPool, or free a slot (`fedmoor status` shows who holds them)", usable, used, usable*federation.Slots, ours)
	}
}

// trustUnknown returns why some ServiceAccount's identity cannot be told just now.
func (p *planner) trustUnknown() error {
	for _, placed := range p.placed {
		if placed.unknown != nil {
			return placed.unknown
		}
	}
	return nil
}

// poolSteps lists the FICs that may yet land on another identity. What names client ids waits for them.
func (p *planner) poolSteps() (steps []*Step) {
	for _, placed := range p.placed {
		if placed.movable {
			steps = append(steps, placed.step)
		}
	}
	return steps
}
