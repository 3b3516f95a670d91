// Package permissions works out the least Azure roles that fedmoor needs to
// carry out a policy. It makes no network call.
package permissions

import (
	"cmp"
	"slices"

	"github.com/fedmoor/fedmoor/internal/policy"
)

// Set is the role assignments that a policy needs. None can be left out.
type Set struct {
	Entries []Entry  `json:"entries"`
	Notes   []string `json:"notes"` // what is not known, or is not an Azure role

	tenants []string // home first
}

// Entry is one role assignment for the identity that fedmoor has in a tenant.
type Entry struct {
	Tenant      string   `json:"tenant"` // its name in the policy
	RoleName    string   `json:"roleName"`
	RoleID      string   `json:"roleId"`
	Scope       Scope    `json:"scope"`
	Condition   string   `json:"condition,omitempty"`   // in version 2.0 of the condition language
	Actions     []string `json:"actions,omitempty"`     // of a custom role
	DataActions []string `json:"dataActions,omitempty"` // of a custom role
	Reasons     []Reason `json:"reasons"`
}

// IsCustom reports whether the role has to be defined, in the scope's subscription, before it is assigned.
func (e Entry) IsCustom() bool { return len(e.Actions)+len(e.DataActions) > 0 }

// Reason is something that fedmoor does with a role, and the rules that ask for it.
type Reason struct {
	To    string   `json:"to"`
	Rules []string `json:"rules"`
}

// For returns what the policy needs, counting rules in report mode as enforced.
// live is the clusters that exist, or nil where they have not been read.
func For(p *policy.Policy, live []Cluster) Set {
	c := collector{policy: p, live: live, needs: map[assignment]*need{}}
	for i := range p.Rules {
		c.addRule(&p.Rules[i])
	}

	set := Set{Entries: []Entry{}, tenants: []string{p.TenantOfSubscription("").Name}}
	for _, tenant := range p.Tenants {
		if !tenant.IsHome() {
			set.tenants = append(set.tenants, tenant.Name)
		}
	}
	for _, n := range minimal(c.needs) {
		set.Entries = append(set.Entries, n.entry(p))
	}
	slices.SortStableFunc(set.Entries, func(a, b Entry) int {
		return cmp.Compare(slices.Index(set.tenants, a.Tenant), slices.Index(set.tenants, b.Tenant))
	})
	set.Notes = append([]string{}, c.notes...)
	return set
}

func (n *need) entry(p *policy.Policy) Entry {
	e := Entry{
		Tenant:    p.TenantOfSubscription(n.scope.Subscription).Name,
		RoleName:  n.role.name,
		RoleID:    n.role.id,
		Scope:     n.scope,
		Condition: n.role.condition,
		Reasons:   n.reasons(),
	}
	if n.role.id == "" {
		e.RoleName, e.RoleID = n.role.definedIn(p.Installation, n.scope.Subscription)
		e.Actions, e.DataActions = slices.Clone(n.role.actions), slices.Clone(n.role.dataActions)
	}
	return e
}
