package cloud_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/fedmoor/fedmoor/internal/sim/apiserver"
	"github.com/fedmoor/fedmoor/internal/sim/cloud"
	"github.com/fedmoor/fedmoor/internal/sim/rbac"
)

const appAccount = `{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: apps, name: app}}`

// kube returns the status of a request to the API server.
func (w world) kube(token, method, path, body string) int {
	w.t.Helper()
	return w.send(cloud.Caller{}, method, "https://"+w.cluster(web).FQDN+path, body, "Authorization", "Bearer "+token).status
}

func TestAzureRBACDecidesWhatAnEntraTokenMayDoInACluster(t *testing.T) {
	simulate(t, cloud.Options{EnforceRoles: true}, func(t *testing.T, w world) {
		token := w.Token(w.Function(cloud.AKSServerApp))
		create := func(path, kind string) int {
			return w.kube(token, "POST", "/api/v1/namespaces"+path, `{"apiVersion":"v1","kind":"`+kind+`","metadata":{"name":"new"}}`)
		}
		w.AddCluster(web, cloud.ClusterSpec{})
		equal(t, "without Entra", create("/default/configmaps", "ConfigMap"), 401)
		w.AddCluster(web, cloud.ClusterSpec{AzureRBAC: true})
		equal(t, "an ARM token", w.kube(w.Token(w.Function(w.Environment.ARMAudience)), "GET", "/version", ""), 401)
		equal(t, "without a role", create("/default/configmaps", "ConfigMap"), 403)

		w.grant(web+"/namespaces/default", rbac.AKSRBACWriter)
		equal(t, "in the role's namespace", create("/default/configmaps", "ConfigMap"), 201)
		equal(t, "in another", create("/kube-system/configmaps", "ConfigMap"), 403)
		w.grant(web, rbac.AKSRBACAdmin)
		equal(t, "a namespace, as admin", create("", "Namespace"), 403)
		w.grant(web, rbac.AKSRBACClusterAdmin)
		equal(t, "a namespace, as cluster admin", create("", "Namespace"), 201)
		equal(t, "ConfigMaps", len(w.Kube(web).List(apiserver.ConfigMaps, "")), 1)
	})
}

func TestRotatingCertificatesEndsEveryEarlierToken(t *testing.T) {
	simulate(t, cloud.Options{}, func(t *testing.T, w world) {
		w.AddCluster(web, cloud.ClusterSpec{})
		ok(t, w.Kube(web).Apply("helm", appAccount))
		tokens := []string{must(clientcmd.RESTConfigFromKubeConfig(w.Kubeconfig(web, true))).BearerToken, must(w.Kube(web).Token("apps", "app"))}
		for _, want := range []int{200, 401} {
			for _, token := range tokens {
				equal(t, "status", w.kube(token, "GET", "/version", ""), want)
			}
			ok(t, w.RotateCertificates(web))
			w.Finish(web)
		}
	})
}

func TestPrivateAndFirewalledClustersCannotBeReached(t *testing.T) {
	simulate(t, cloud.Options{}, func(t *testing.T, w world) {
		reach := func(spec cloud.ClusterSpec) error {
			w.AddCluster(web, spec)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			server := must(clientcmd.RESTConfigFromKubeConfig(w.Kubeconfig(web, false))).Host
			answer, err := w.Client().Do(must(http.NewRequestWithContext(ctx, http.MethodGet, server+"/version", nil)))
			if err == nil {
				answer.Body.Close()
			}
			return err
		}
		ok(t, reach(cloud.ClusterSpec{}))
		_, unresolved := errors.AsType[*net.DNSError](reach(cloud.ClusterSpec{Private: true}))
		equal(t, "private name unresolved", unresolved, true)
		equal(t, "firewall silent", errors.Is(reach(cloud.ClusterSpec{AuthorizedIPRanges: []string{"192.0.2.0/24"}}), context.DeadlineExceeded), true)
	})
}

func TestEntraLearnsOfAFICAfterALagAndRefusesAnExpiredAssertion(t *testing.T) {
	simulate(t, cloud.Options{FICLag: time.Minute}, func(t *testing.T, w world) {
		cluster, identity := w.AddCluster(web, cloud.ClusterSpec{OIDC: true}), w.AddIdentity(dns)
		ok(t, w.Kube(web).Apply("helm", appAccount))
		form := url.Values{
			"grant_type": {"client_credentials"}, "client_id": {identity.ClientID}, "scope": {"https://vault.azure.net/.default"},
			"client_assertion": {must(w.Kube(web).Token("apps", "app", "aud"))},
		}
		refusal := func() string {
			return w.send(cloud.Caller{}, "POST", "https://login.microsoftonline.com/"+cloud.HomeTenant+"/oauth2/v2.0/token", form.Encode()).Get("error_codes.0").Raw
		}
		w.arm("PUT", dns+"/federatedIdentityCredentials/web"+msiVersion,
			`{"properties":{"issuer":"`+cluster.Issuer+`","subject":"system:serviceaccount:apps:app","audiences":["aud"]}}`).is(201, "")
		equal(t, "at once", refusal(), "70021")
		time.Sleep(time.Minute)
		equal(t, "after the lag", refusal(), "")
		time.Sleep(time.Hour)
		equal(t, "after an hour", refusal(), "700024")
	})
}
