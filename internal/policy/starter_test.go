package policy_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/fedmoor/fedmoor/internal/policy"
)

func starter(t *testing.T, options policy.StarterOptions) string {
	t.Helper()
	text, err := policy.Starter(options)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAStarterOnlyReportsAndTurnsNothingOn(t *testing.T) {
	text := starter(t, policy.StarterOptions{
		Installation: "null",
		Scopes:       []string{homeSub, expand("$sub2/resourceGroups/Prod-*/")},
		Federation:   []string{expand("system:serviceaccount:apps:api = $identity/api-{hash}")},
		Vault:        expand("$vault/kv1"),
	})
	validate(t, text)
	p := parseFile(t, text)
	wantEqual(t, p.Installation, "null")
	wantEqual(t, p.Subscriptions(), []string{homeSub, otherSub})
	wantEqual(t, p.ReportOnly(web), true)
	wantEqual(t, p.Rules[0].Enable.WritesCluster(), false)

	d := resolve(t, p, facts(web))
	wantEqual(t, d.Federation[0].ServiceAccount, appSA)
	wantEqual(t, d.Federation[0].Identities, ids("$identity/api-"+web.Hash()))
	wantEqual(t, d.Credentials[0].Vault, id("$vault/kv1"))
}

func TestAStartersSuggestionsWorkOnceUncommented(t *testing.T) {
	text := starter(t, policy.StarterOptions{Installation: "test", Scopes: []string{homeSub}})
	text = regexp.MustCompile(`(?m)^( +)# ( *(- )?[a-z]\w+:)`).ReplaceAllString(text, "$1$2")
	text = replacing(t, text, "<namespace>/<name>", "apps/api", "<identity id>", "$identity/api", "<vault id>", "$vault/kv1")
	d := resolve(t, parseFile(t, expand(text)), facts(web, "env", "prod"))
	wantEqual(t, []bool{d.OIDCIssuer != nil, len(d.Federation) == 1, len(d.Credentials) == 1}, []bool{true, true, true})
}

func TestWhatTheUserCanSeeIsListedBrieflyAndGrantsNothing(t *testing.T) {
	options := policy.StarterOptions{Installation: "test", Scopes: []string{homeSub}}
	bare := starter(t, options)
	options.Identities, options.Vaults = ids("$identity/api"), ids("$vault/kv1")
	for i := range 10_000 {
		options.Clusters = append(options.Clusters, clusterIn(otherSub, "prod", fmt.Sprint("c", i)))
	}
	text := starter(t, options)
	wantText(t, text, expand("#   $identity/api\n"), expand("#   $vault/kv1\n"), "managedClusters/c0\n", "and 9975 more")
	wantEqual(t, parseFile(t, text).Hash, parseFile(t, bare).Hash)
}

func TestAStarterRefusesEveryWrongOptionAtOnce(t *testing.T) {
	_, err := policy.Starter(policy.StarterOptions{
		Installation: "x\"\nmode: enforce",
		Scopes:       []string{homeSub, "My Subscription"},
		Federation:   []string{"apps/api", expand("apps/api=$identity/x\n    enable: {oidcIssuer: true}")},
		Vault:        "https://kv1.vault.azure.net",
	})
	wantText(t, fmt.Sprint(err), "installation: ", `scope: "My Subscription"`, "names no identity", "not a placeholder", "is a URL")

	_, err = policy.Starter(policy.StarterOptions{Installation: "test"})
	wantText(t, fmt.Sprint(err), "at least one subscription")
}
