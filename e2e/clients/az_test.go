//go:build e2e

package clients_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fedmoor/fedmoor/internal/sim/cloud"
	"github.com/fedmoor/fedmoor/internal/sim/peers"
)

func TestTheAzCLIOnboardsAClusterByHand(t *testing.T) {
	t.Parallel()
	c, p := serve(t)
	program, err := peers.Az(t.Context(), p, t.TempDir())
	ok(t, err)
	run := func(format string, args ...any) string {
		t.Helper()
		out, err := program.Run(t.Context(), strings.Fields(fmt.Sprintf(format, args...))...)
		ok(t, err)
		return out
	}

	run("group create -n prod -l westeurope")
	run("aks create -g prod -n web --no-ssh-key --enable-oidc-issuer --tags env=prod")
	run("aks enable-addons -g prod -n web -a azure-keyvault-secrets-provider --enable-secret-rotation")
	cluster, _ := c.Cluster(web)
	equal(t, "rotation", cluster.Addon.Config["enableSecretRotation"], "true")
	equal(t, "tag", cluster.Tags["env"], "prod")
	shown := gjson.Parse(run("aks show -g prod -n web"))
	equal(t, "issuer", shown.Get("oidcIssuerProfile.issuerUrl").Value(), any(cluster.Issuer))
	equal(t, "addon identity", shown.Get("addonProfiles.azureKeyvaultSecretsProvider.identity.clientId").Value(), any(cluster.Addon.Identity.ClientID))
	equal(t, "listed", run("aks list --query [].name -o tsv"), "web\n")
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(run("aks get-credentials -g prod -n web -f -")))
	ok(t, err)
	equal(t, "server", config.Host, "https://"+cluster.FQDN+":443")

	run("identity create -g prod -n dns")
	run("identity federated-credential create -g prod --identity-name dns -n web --issuer %s --subject s --audiences a", cluster.Issuer)
	equal(t, "FICs", fmt.Sprint(c.FICs(dns)), fmt.Sprint([]cloud.FIC{{Name: "web", Issuer: cluster.Issuer, Subject: "s", Audience: "a"}}))
	equal(t, "listed", run("identity federated-credential list -g prod --identity-name dns --query [].name -o tsv"), "web\n")

	secret := "rest --resource https://vault.azure.net --url " + c.AddVault(platform) + "secrets/name?api-version=7.4"
	run(`%s --method put --body {"value":"hello"}`, secret)
	equal(t, "secret", run("%s --query value -o tsv", secret), "hello\n")

	run("aks delete -g prod -n web --yes")
	equal(t, "clusters left", len(c.Clusters()), 0)
}
