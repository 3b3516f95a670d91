package policy

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// A range is costly to parse, and aliases can repeat one thousands of times.
const maxRangeTerms = 8

var (
	versionTerm = regexp.MustCompile(`[0-9x*][0-9x*.]*`)
	// versionNoise is what can be left out of a range with no change of meaning.
	versionNoise = regexp.MustCompile(`\bv|(\.[x*])+|(^| )=v?`)
)

// Versions is a Kubernetes version or a range of them. 1.30 holds every 1.30.x.
type Versions struct {
	text        string
	constraints *semver.Constraints
}

func (f *file) parseVersions(text string) (Versions, error) {
	if parsed, ok := f.versions[text]; ok {
		return parsed, nil
	}
	lower := strings.ToLower(text)
	if len(text) > 16*maxRangeTerms || len(versionTerm.FindAllStringIndex(lower, -1)) > maxRangeTerms {
		return Versions{}, fmt.Errorf(`is too long; name at most %d versions, with a range such as ">=1.30 <1.33"`, maxRangeTerms)
	}
	constraints, err := semver.NewConstraint(lower)
	if err != nil {
		return Versions{}, fmt.Errorf(`%q is not a Kubernetes version or range; write it as in "1.30", "1.30.4" or ">=1.30 <1.33"`, text)
	}
	f.versions[text] = Versions{versionNoise.ReplaceAllString(constraints.String(), "$2"), constraints}
	return f.versions[text], nil
}

// holds is false of a version that cannot be read, as a new cluster's may be.
func (v Versions) holds(running string) bool {
	version, err := semver.NewVersion(running)
	return err == nil && v.constraints.Check(version)
}

func (v Versions) String() string { return v.text }

// MarshalText implements [encoding.TextMarshaler].
func (v Versions) MarshalText() ([]byte, error) { return []byte(v.text), nil }
