package policy

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// versionNoise is what can be left out of a range with no change of meaning.
var versionNoise = regexp.MustCompile(`\bv|(\.[x*])+|(^| )=v?`)

// Versions is a Kubernetes version or a range of them. 1.30 holds every 1.30.x.
type Versions struct {
	text        string
	constraints *semver.Constraints
}

func parseVersions(text string) (Versions, error) {
	constraints, err := semver.NewConstraint(strings.ToLower(text))
	if err != nil {
		return Versions{}, fmt.Errorf(`%q is not a Kubernetes version or range; write it as in "1.30", "1.30.4" or ">=1.30 <1.33"`, text)
	}
	return Versions{versionNoise.ReplaceAllString(constraints.String(), "$2"), constraints}, nil
}

// holds is false of a version that cannot be read, as a new cluster's may be.
func (v Versions) holds(running string) bool {
	version, err := semver.NewVersion(running)
	return err == nil && v.constraints.Check(version)
}

func (v Versions) String() string { return v.text }

// MarshalText implements [encoding.TextMarshaler].
func (v Versions) MarshalText() ([]byte, error) { return []byte(v.text), nil }
