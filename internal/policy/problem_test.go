package policy_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fedmoor/fedmoor/internal/policy"
)

func TestAWrongPolicyGetsAllItsProblemsAtOnceInOrder(t *testing.T) {
	problems := problemsOf(t, expand(`version: 2
installaton: test
rules:
  - name: a
    match:
      scopes: [$sub]
    mode: report
    mode: enforce
    credentials:
      - vault: https://kv.vault.azure.net/
        rotateEvery: soon
  - name: b
`))
	wantEqual(t, strings.Split(problems.Error(), "\n"), []string{
		`p.yaml:1:10: version: this fedmoor reads version 1, not "2"`,
		`p.yaml:2:1: installaton: unknown key; did you mean "installation"?`,
		`p.yaml:8:5: rules[0].mode: repeated key; it is on line 7 already`,
		`p.yaml:10:16: rules[0].credentials[0].vault: "https://kv.vault.azure.net/" is a URL, not a resource id; want ` +
			"/subscriptions/<guid>/resourceGroups/<group>/providers/Microsoft.KeyVault/vaults/<name>, which `az keyvault list --query [].id` shows",
		`p.yaml:11:22: rules[0].credentials[0].rotateEvery: "soon" is not a duration of up to 3650d; write it as in 30d, 720h, 1d12h or 90s`,
		`p.yaml:12:5: rules[1].match: is missing; only scopes say which clusters a rule trusts, so list at least one, such as /subscriptions/<guid>`,
	})
}

func TestOneMistakeIsOneProblemThatNamesItsPlaceAndCause(t *testing.T) {
	match := func(fields string) string { return "rules: [{name: a, match: {" + fields + "}}]" }
	credential := func(fields string) string { return oneRule("credentials: [{vault: $vault/kv1, " + fields + "}]") }
	federation := func(fields string) string { return oneRule("federation: [{" + fields + "}]") }
	configMap := func(fields string) string { return oneRule("export: {configMaps: [{" + fields + "}]}") }

	for _, c := range []struct{ body, path, cause string }{
		{"mode: dry-run", "mode", "use one of enforce, report"},
		{"mode:", "mode", "has no value"},
		{"mode: [report]", "mode", "not a list"},
		{"Limits: {}", "Limits", `did you mean "limits"`},
		{"limits: 3", "limits", "want keys and values"},
		{"limits: {concurrentClusterUpdates: 0}", "concurrentClusterUpdates", "at least 1"},
		{"limits: {clusterCleanupsPerHour: 99999999999}", "clusterCleanupsPerHour", "whole number"},
		{`"\e[2J": 1`, `"\x1b[2J"`, "unknown key"},
		{"rules: {name: a}", "rules", `start each item with "- "`},
		{"rules: [a]", "rules[0]", "want keys and values"},
		{"rules: [{match: {scopes: [$sub]}}]", "rules[0].name", "is missing"},
		{"rules: [{name: \"a\\nb\", match: {scopes: [$sub]}}]", "name", "printable"},
		{"rules:\n- &a {name: a, match: {scopes: [$sub]}}\n- {<<: *a}", "rules[1].name", "its own name"},
		{"x-m: &m {scopes: [nonsense]}\nrules: [{name: a, match: *m}, {name: b, match: *m}]", "scopes[0]", "not a scope"},

		{match("scope: [$sub]"), "match.scope", `did you mean "scopes"`},
		{match("scopes: [/subscriptions/*]"), "scopes[0]", "not a GUID"},
		{match("scopes: [$vault/kv1]"), "scopes[0]", "holds no cluster"},
		{match("scopes: [$sub], locations: []"), "locations", "is empty"},
		{match("scopes: [$sub], locations: [west-europe]"), "locations[0]", "not a location"},
		{match("scopes: [$sub], tags: {env: a, ENV: b}"), "tags.ENV", "repeated key"},
		{match("scopes: [$sub], tags: {env: }"), "tags.env", "give the tag a value"},
		{match("scopes: [$sub], tags: {env: caf\xe9}"), "tags.env", "save the file as UTF-8"},
		{match("scopes: [$sub], tags: {env: " + strings.Repeat("x", 2000) + "}"), "tags.env", "longer than"},
		{match("scopes: [$sub], kubernetesVersion: latest"), "kubernetesVersion", "not a Kubernetes version"},
		{match("scopes: [$sub], kubernetesVersion: " + strings.Repeat("1.30 || ", 8) + "1.31"), "kubernetesVersion", "at most 8 versions"},
		{oneRule("require: {podCidr: 10.244.0.0}"), "podCidr", "not an address range"},

		{oneRule("enable: {oidcIssuer: maybe}"), "oidcIssuer", "neither true nor false"},
		{oneRule("enable: {oidc: true}"), "enable.oidc", `did you mean "oidcIssuer"`},
		{oneRule("enable: {secretsProvider: {rotationPollInterval: 120}}"), "rotationPollInterval", "not a duration"},

		{federation("serviceAccount: a/b"), "identity", "is missing"},
		{federation("serviceAccount: a/b, identityPool: []"), "identityPool", "is empty"},
		{federation("serviceAccount: a/b, identity: $identity/x, identityPool: [$identity/y]"), "identityPool", "keep one"},
		{federation("serviceAccount: a/b, identityPool: [$identity/x, $identity/X/]"), "identityPool[1]", "already"},
		{federation("serviceAccount: a/b, identity: " + otherSub), "identity", "is a GUID"},
		{federation("serviceAccount: a/b, identity: $vault/kv1"), "identity", "is of type Microsoft.KeyVault/vaults"},
		{federation("serviceAccount: a/b, identity: '$identity/{hash'"), "identity", "not a placeholder"},
		{federation("serviceAccount: a/b, identity: $identity/x, audience: 'api://*'"), "audience", "no space or *"},
		{federation("serviceAccount: api, identity: $identity/x"), "serviceAccount", "has no namespace"},
		{federation("serviceAccount: Apps/api, identity: $identity/x"), "serviceAccount", "lower-case"},
		{federation("serviceAccount: 'apps/{cluster}', identity: $identity/x"), "serviceAccount", "no placeholder"},

		{credential("type: token"), "token", "is missing"},
		{credential("type: token, token: {clusterRole: view}"), "token.serviceAccount", "is missing"},
		{credential("type: tokn, token: {serviceAccount: a/b}"), "type", "use one of user, admin, token, none"},
		{credential("token: {serviceAccount: a/b}"), "token", "add type: token"},
		{credential("type: token, token: {serviceAccount: a/b}, rotateEvery: 9m"), "rotateEvery", "at least 10m"},
		{credential("type: token, token: {serviceAccount: a/b, overlap: -1h}"), "overlap", "not a duration"},
		{credential("rotateEvery: 59m"), "rotateEvery", "at least 1h"},
		{credential("rotateEvery: 99999d"), "rotateEvery", "up to 3650d"},
		{credential("kubeloginMode: devicecode"), "kubeloginMode", "use one of workloadidentity"},
		{credential("secretName: {hash}"), "secretName", "put quotes"},
		{credential("secretName: '{hash}_x'"), "secretName", "not a secret's name"},
		{credential("secretName: '{cluster}-{hash}-Identity'"), "secretName", "describes the cluster"},
		{credential("type: none, secretName: '{hash}'"), "secretName", "whose name is fixed"},
		{oneRule("credentials: [{vault: '$vault/{hash}'}]"), "vault", "not a valid vault name"},
		{oneRule("credentials: [{vault: $vault/kv1}, {vault: $vault/kv1, type: admin}]"), "credentials[1]", "give one of them a secretName"},
		{twoRules("grant: {secretsProvider: [$sub/resourceGroups/elsewhere/providers/Microsoft.KeyVault/vaults/KV1]}", "credentials: [{vault: $vault/kv1}]"),
			"rules[0].grant.secretsProvider[0]", `receives credentials from rule "b" (p.yaml:5)`},

		{configMap("name: fedmoor"), "name", "has no namespace"},
		{configMap("name: a/b, issuerKey: 'a b'"), "issuerKey", "ConfigMap's keys"},
		{configMap("name: a/b, issuerKey: CLUSTER_ID"), "issuerKey", "holds another value"},
		{configMap("name: a/b, issuerKey: CLIENT_ID_X"), "issuerKey", "holds another value"},

		{"tenants: [{$fabrikam}]", "tenants[0].scopes", "is missing"},
		{"tenants: [{name: a, clientId: " + otherSub + ", scopes: [$sub]}]", "tenantId", "is missing"},
		{"tenants: [{name: a, tenantId: contoso.com}]", "tenantId", "not a GUID"},
		{"tenants: [{name: a}, {name: b}]", "tenants[1].clientId", "only one entry"},
		{"tenants: [{name: fabrikam}, {$fabrikam, scopes: [$sub]}]", "tenants[1].name", "its own name"},
		{"tenants: [{name: home, tenantId: " + homeSub + ", clientId: " + homeSub + ", scopes: [$sub]}]", "name", "choose another name"},
		{"tenants: [{name: a, scopes: [$sub/resourceGroups/a]}, {$fabrikam, scopes: [$sub/resourceGroups/b]}]", "tenants[1].scopes[0]", `overlaps the scopes of tenant "a"`},
	} {
		t.Run(c.path+" "+c.cause, func(t *testing.T) {
			problems := problemsOf(t, expand(header+c.body))
			if len(problems) != 1 || !strings.HasSuffix(problems[0].Path, c.path) || problems[0].Line < 3 || problems[0].Column < 1 {
				t.Fatalf("want one problem, at %s; got:\n%v", c.path, problems)
			}
			wantText(t, problems[0].Message, c.cause)
		})
	}
}

func TestAnInstallationsNameIsShortAndPlain(t *testing.T) {
	for _, name := range []string{"a", "0", "a-b", strings.Repeat("a", 24)} {
		wantEqual(t, parseFile(t, "version: 1\ninstallation: "+name).Installation, name)
	}
	for _, name := range []string{"A", "a-", "-a", "a_b", `""`, strings.Repeat("a", 25)} {
		wantText(t, problemsOf(t, "version: 1\ninstallation: "+name).Error(), "1 to 24 lower-case")
	}
}

func TestAFileThatIsNotOneDocumentSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "p.yaml:1:1: the policy is empty",
		"# nothing\n---\n":              "p.yaml:1:1: the policy is empty",
		"- a\n":                         "p.yaml:1:1: want keys and values, not a list",
		"v\x00e\x00r\x00":               "p.yaml: the policy is not text",
		header + "---\nrules: []\n":     "p.yaml:3:1: a second YAML document",
		header + "limits:\n\ta: 1\n":    "indent with spaces",
		header + "mode: *nowhere\n":     "p.yaml:3:1: not valid YAML or JSON: unknown anchor",
		header + "a: >=1.30\n":          "put quotes around a value",
		header + "a:\u00a0b\nc: d\n":    "no-break spaces",
		"```yaml\n" + header + "```\n":  "Markdown fence",
		"// ours\n{\n\"version\": 1\n}": "JSON has none",
	} {
		wantText(t, problemsOf(t, text).Error(), want)
	}
}

func TestAMissingFileSaysHowToGetOne(t *testing.T) {
	_, err := policy.Load(filepath.Join(t.TempDir(), "fedmoor.yaml"))
	if !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("Load = %v", err)
	}
	wantText(t, err.Error(), "fedmoor.yaml", "fedmoor init", "--policy", "FEDMOOR_POLICY")
}

func TestARequiredKeyWithNoValueIsNotToldToGo(t *testing.T) {
	_, err := policy.Parse("fedmoor.yaml", []byte("version: 1\ninstallation:\n"))
	if err == nil || strings.Count(err.Error(), "installation: has no value") != 1 || strings.Contains(err.Error(), "remove it") {
		t.Errorf("Parse = %v", err)
	}
}
