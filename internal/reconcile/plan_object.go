package reconcile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fedmoor/fedmoor/internal/kube"
	"github.com/fedmoor/fedmoor/internal/policy"
	"github.com/fedmoor/fedmoor/internal/record"
)

// planObject plans one Kubernetes object. It returns nil where the API servers were not asked.
func (p *planner) planObject(area record.Area, origin policy.Origin, want kube.Object) *Step {
	if s := p.objects[want.Ref]; s != nil {
		return s
	}
	marked := want.Marked(p.mark())
	if !slices.ContainsFunc(p.Manifests, func(o kube.Object) bool { return o.Ref == want.Ref }) {
		p.Manifests = append(p.Manifests, want)
	}
	if !p.inside {
		return nil
	}
	reading := p.Objects[want.Ref]
	var namespace *Step
	if reading.Err == nil && reading.Value == nil {
		namespace = p.planNamespace(area, origin, namespaceOf(want.Ref))
	}
	s := p.step(area, kubeObject(want.Ref), p.kubeSubject(want.Ref)).from(origin)
	p.objects[want.Ref], s.After = s, describeFields(want.Fields, want.Fields.Sorted())
	op := applyObject{marked}

	switch have := reading.Value; {
	case reading.Err != nil:
		p.failInside(s, reading.Err)
	case have == nil:
		if s.do(Create, Missing, op); namespace != nil {
			s.needs = append(s.needs, namespace)
		}
	case !have.Binds(want):
		s.set(Blocked, kube.Clash, "someone changed it, and it does not give %s to %s; delete it, and fedmoor makes it again", want.Role, want.Accounts[0])
	case p.ours(have.Mark()):
		p.planFields(s, have, marked.Fields, op)
	default:
		p.planFields(s, have, want.Fields, op)
		if s.State == InPlace {
			s.set(InPlace, OwnedByOthers, "someone else's object has all that is needed, and stays theirs")
		}
	}
	return s
}

func (p *planner) planFields(s *Step, have *kube.Object, want kube.Fields, op applyObject) {
	us, mark := kube.Manager(p.Policy.Installation), have.Mark()
	var changed []kube.Field
	for _, field := range want.Sorted() {
		value, set := have.Fields[field]
		if value == want[field] {
			continue
		}
		changed = append(changed, field)
		owner := have.OtherManager(field, us)
		switch {
		case mark.Installation != "" && !p.ours(mark):
			s.set(Blocked, ObjectConflict, "it belongs to %s, and its %s is %q, not %q; delete it if it was copied from there, or else choose another name", mark.Owner(), field, value, want[field])
			return
		case set && (owner != "" || !p.ours(mark)):
			s.set(Blocked, kube.Clash, "%s set its %s to %q, and the policy needs %q; fedmoor does not force a field, so correct or remove it there", cmp.Or(owner, "someone else"), field, value, want[field])
			return
		}
	}
	for _, field := range have.Managers[us] {
		if _, wanted := op.object.Fields[field]; !wanted && p.ours(mark) {
			changed = append(changed, field)
		}
	}
	if len(changed) > 0 {
		s.Before, s.After = describeFields(have.Fields, changed), describeFields(want, changed)
		s.do(Update, Differs, op)
	}
}

// planNamespace returns nil unless the namespace is known to be missing.
func (p *planner) planNamespace(area record.Area, origin policy.Origin, ref kube.Ref) *Step {
	reading, read := p.Objects[ref]
	if s := p.objects[ref]; s != nil || !read || reading.Err != nil || reading.Value != nil {
		return s
	}
	s := p.step(area, kubeObject(ref), p.kubeSubject(ref)).from(origin)
	p.objects[ref] = s
	if ref.Cluster != p.Live.ID {
		// Its name may come from a cluster's, which that cluster's owner chooses.
		s.set(Blocked, NamespaceMissing, "namespace %s does not exist in %s; create it there, as fedmoor makes none in a management cluster", ref.Path(), ref.Cluster.Name())
		return s
	}
	s.do(Create, Missing, createNamespace{ref})
	return s
}

// failInside is [Step.fail], for a cluster that may be out of reach by design.
func (p *planner) failInside(s *Step, err error) {
	s.fail(err)
	switch {
	case s.Reason != kube.Unreachable || s.State != Blocked || s.Area != record.Export || s.Action == Delete:
	case s.report && !p.Policy.ReportOnly(p.Cluster):
		s.set(Skipped, s.Reason, "not checked, as its API server is private or firewalled; the rule only reports, so deliver `fedmoor manifests %s` yourself", p.Cluster.Name())
	default:
		s.Message += ". Or move export to a rule with mode: report, and deliver `fedmoor manifests " + p.Cluster.Name() + "` through GitOps"
	}
}

func describeFields(fields kube.Fields, keys []kube.Field) string {
	var pairs []string
	for _, key := range keys {
		if value, set := fields[key]; set {
			pairs = append(pairs, key.Key+"="+value)
		}
	}
	return strings.Join(pairs, "\n")
}
