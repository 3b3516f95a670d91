package apiserver_test

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/coreos/go-oidc/v3/oidc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fedmoor/fedmoor/internal/sim/cloud"
)

func (s session) bind(name, role string) (*unstructured.Unstructured, error) {
	return s.apply("us", "ClusterRoleBinding", s.namespace+":"+name, fmt.Sprintf(
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %s}, subjects: [{kind: ServiceAccount, namespace: %s, name: app}]", role, s.namespace))
}

func (s session) whoAmI() (*unstructured.Unstructured, error) {
	return s.create("SelfSubjectReview", "", "")
}

// eventually allows for the real server's caches.
func (s session) eventually(want string, try func() string) {
	s.Helper()
	var got string
	if wait.PollUntilContextTimeout(s.Context(), 100*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
		got = try()
		return got == want, nil
	}) != nil {
		s.Errorf("got %s, want %s", got, want)
	}
}

func tokensHaveAMinimumAndACap(s session) {
	lifetime := func(spec string) time.Duration {
		expiry := field(must(s.requestToken(spec)), "status.expirationTimestamp")
		return time.Until(must(time.Parse(time.RFC3339, expiry))).Round(10 * time.Minute)
	}
	s.equal(lifetime(""), time.Hour)
	s.equal(lifetime("expirationSeconds: 600"), 10*time.Minute)
	s.equal(lifetime("expirationSeconds: 999999"), tokenCap)
	s.equal(outcome(s.requestToken("expirationSeconds: 599")), "Invalid")
	s.equal(outcome(s.as(s.token("audiences: [elsewhere]")).whoAmI()), "Unauthorized")
}

func tokensEndWithTheirSecretOrServiceAccount(s session) {
	const binding = "boundObjectRef: {apiVersion: v1, kind: Secret, name: anchor, uid: %q}"
	s.equal(outcome(s.requestToken(fmt.Sprintf(binding, ""))), "NotFound")
	uid := must(s.create("Secret", "anchor", "")).GetUID()
	s.equal(outcome(s.requestToken(fmt.Sprintf(binding, "other"))), "Conflict")
	bound, unbound := s.as(s.token(fmt.Sprintf(binding, uid))), s.as(s.token(""))
	s.equal(field(must(bound.whoAmI()), "status.userInfo.username"), "system:serviceaccount:"+s.namespace+":app")

	s.equal(s.client("Secret").Delete(s.Context(), "anchor", metav1.DeleteOptions{}), nil)
	must(s.create("Secret", "anchor", ""))
	s.eventually("Unauthorized", func() string { return outcome(bound.whoAmI()) })
	s.equal(outcome(unbound.whoAmI()), "OK")
	s.equal(s.client("ServiceAccount").Delete(s.Context(), "app", metav1.DeleteOptions{}), nil)
	s.eventually("Unauthorized", func() string { return outcome(unbound.whoAmI()) })
}

func bindingsDecideWhatATokenMayDo(s session) {
	must(s.create("Secret", "s", ""))
	app := s.as(s.token(""))
	rights := func() string {
		return fmt.Sprint([]string{
			outcome(app.get("Namespace", "default")), outcome(app.get("Secret", "s")),
			outcome(app.apply("app", "ConfigMap", "c", "")), outcome(app.bind("own", "view")),
		})
	}
	s.equal(rights(), "[Forbidden Forbidden Forbidden Forbidden]")
	for _, step := range [][2]string{
		{"view", "[OK Forbidden Forbidden Forbidden]"}, {"edit", "[OK OK OK Forbidden]"}, {"cluster-admin", "[OK OK OK OK]"},
	} {
		must(s.bind(step[0], step[0]))
		s.eventually(step[1], rights)
	}
}

func entraTradesTokensThatMatchAFIC(s session) {
	const audience = "api://AzureADTokenExchange"
	cluster, _ := s.cloud.Cluster(clusterID)
	identity := s.cloud.AddIdentity(cloud.IdentityID("identities", "app"))
	token, subject := s.token("audiences: ['"+audience+"']"), "system:serviceaccount:"+s.namespace+":app"
	exchange := func(f cloud.FIC) string {
		f.Name = "fic"
		s.equal(s.cloud.PutFIC(identity.ID, f), nil)
		_, err := must(azidentity.NewClientAssertionCredential(cloud.HomeTenant, identity.ClientID,
			func(context.Context) (string, error) { return token, nil },
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: azcore.ClientOptions{Transport: s.cloud.Client()}},
		)).GetToken(s.Context(), policy.TokenRequestOptions{Scopes: []string{"https://vault.azure.net/.default"}})
		return regexp.MustCompile(`AADSTS\d+|<nil>`).FindString(fmt.Sprint(err))
	}
	verifies := func() bool {
		ctx := oidc.ClientContext(s.Context(), s.cloud.Client())
		provider, err := oidc.NewProvider(ctx, cluster.Issuer)
		if err == nil {
			_, err = provider.Verifier(&oidc.Config{ClientID: audience}).Verify(ctx, token)
		}
		return err == nil
	}

	right := cloud.FIC{Issuer: cluster.Issuer, Subject: subject}
	s.equal(exchange(right), "<nil>")
	s.equal(verifies(), true)
	s.equal(exchange(cloud.FIC{Issuer: cluster.Issuer[:len(cluster.Issuer)-1], Subject: subject}), "AADSTS700211")
	s.equal(exchange(cloud.FIC{Issuer: cluster.Issuer, Subject: subject, Audience: "other"}), "AADSTS700212")
	s.equal(exchange(cloud.FIC{Issuer: cluster.Issuer, Subject: subject + "2"}), "AADSTS700213")
	for fault, code := range map[cloud.IssuerFault]string{
		cloud.IssuerMissing: "AADSTS90061", cloud.IssuerMisnamed: "AADSTS90061", cloud.IssuerWrongKeys: "AADSTS700027",
	} {
		s.cloud.BreakIssuer(clusterID, fault)
		s.equal(exchange(right), code)
		s.equal(verifies(), false)
	}
}
