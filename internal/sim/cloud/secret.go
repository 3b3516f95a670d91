package cloud

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// A Secret is a name in a vault, with its history.
type Secret struct {
	Name string
	// SecretVersion is the current version.
	SecretVersion
	// Versions holds every version, the oldest first.
	Versions []SecretVersion
	// Deleted is set while the secret is soft-deleted.
	Deleted bool
}

// A SecretVersion is one value of a secret. Zero times are unset.
type SecretVersion struct {
	Version, Value, ContentType          string
	Tags                                 map[string]string
	Disabled                             bool
	Created, Updated, NotBefore, Expires time.Time
}

type secret struct {
	name     string
	versions []*SecretVersion
	// moved is when the secret was last deleted or recovered.
	moved time.Time
}

func (s *secret) current() *SecretVersion { return s.versions[len(s.versions)-1] }

// PutSecret plants a new version of a secret, recovering the name if need be. It adds the vault if that is missing.
func (c *Cloud) PutSecret(vaultID, name string, version SecretVersion) {
	defer c.lock()()
	v := must(c.ensureVault(vaultID))
	if s := v.findDeleted(name); s != nil {
		move(s, &v.deleted, &v.live)
		s.moved = time.Time{}
	}
	version.Tags = maps.Clone(version.Tags)
	v.addVersion(name, &version)
}

// EditSecret changes a secret's current version in place, and reports whether there is one.
func (c *Cloud) EditSecret(vaultID, name string, edit func(*SecretVersion)) bool {
	defer c.lock()()
	s := must(c.ensureVault(vaultID)).live.get(keyOf(name))
	if s != nil {
		edit(s.current())
	}
	return s != nil
}

// DeleteSecret soft-deletes a secret, if it exists.
func (c *Cloud) DeleteSecret(vaultID, name string) {
	defer c.lock()()
	v := must(c.ensureVault(vaultID))
	if s := v.live.get(keyOf(name)); s != nil {
		move(s, &v.live, &v.deleted)
	}
}

// PurgeSecret removes every trace of a secret, deleted or not.
func (c *Cloud) PurgeSecret(vaultID, name string) {
	defer c.lock()()
	v := must(c.ensureVault(vaultID))
	v.live.remove(keyOf(name))
	v.deleted.remove(keyOf(name))
}

// Secret reads a secret back, even a soft-deleted one.
func (c *Cloud) Secret(vaultID, name string) (Secret, bool) {
	defer c.lock()()
	if v := c.vaults.get(keyOf(vaultID)); v != nil {
		if s := v.live.get(keyOf(name)); s != nil {
			return s.export(false), true
		}
		if s := v.findDeleted(name); s != nil {
			return s.export(true), true
		}
	}
	return Secret{}, false
}

// Secrets returns a vault's secrets ordered by name, soft-deleted ones included.
func (c *Cloud) Secrets(vaultID string) []Secret {
	defer c.lock()()
	v := c.vaults.get(keyOf(vaultID))
	if v == nil {
		return nil
	}
	var found []Secret
	for _, s := range v.live.under("") {
		found = append(found, s.export(false))
	}
	for _, s := range v.deleted.under("") {
		if !s.pastRetention() {
			found = append(found, s.export(true))
		}
	}
	slices.SortFunc(found, func(a, b Secret) int { return strings.Compare(a.Name, b.Name) })
	return found
}

func (s *secret) export(deleted bool) Secret {
	out := Secret{Name: s.name, Deleted: deleted}
	for _, version := range s.versions {
		out.SecretVersion = *version
		out.Tags = maps.Clone(version.Tags)
		out.Versions = append(out.Versions, out.SecretVersion)
	}
	return out
}

func (v *vault) addVersion(name string, version *SecretVersion) *secret {
	s := v.live.get(keyOf(name))
	if s == nil {
		s = &secret{name: name}
		v.live.put(keyOf(name), s)
	}
	now := time.Now().Truncate(time.Second)
	version.Version, version.Created, version.Updated = v.cloud.newHex(32), now, now
	s.versions = append(s.versions, version)
	return s
}

func move(s *secret, from, to *table[*secret]) {
	from.remove(keyOf(s.name))
	to.put(keyOf(s.name), s)
	s.moved = time.Now()
}

const retentionDays = 90

func (s *secret) purgeDate() time.Time { return s.moved.AddDate(0, 0, retentionDays) }

func (s *secret) pastRetention() bool { return !time.Now().Before(s.purgeDate()) }

func (v *vault) findDeleted(name string) *secret {
	if s := v.deleted.get(keyOf(name)); s != nil && !s.pastRetention() {
		return s
	}
	return nil
}

// moving reports whether a secret's deletion or recovery is still going on.
func (v *vault) moving(s *secret) bool {
	return s != nil && time.Since(s.moved) < v.cloud.opts.VaultLag
}
