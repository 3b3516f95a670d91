package proxy_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets"

	"github.com/fedmoor/fedmoor/internal/sim/cloud"
	"github.com/fedmoor/fedmoor/internal/sim/proxy"
)

func start(t *testing.T, c *cloud.Cloud) (*proxy.Proxy, *http.Client) {
	t.Helper()
	p, err := proxy.Start(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Close(); err != nil {
			t.Error(err)
		}
		if _, err := os.Stat(p.CAFile); err == nil {
			t.Error("the CA file was left behind")
		}
	})
	return p, &http.Client{Transport: p.Transport()}
}

func TestTheSDKSignsInAndReadsASecretWithTheProxysEnvironment(t *testing.T) {
	c, vault := cloud.New(cloud.Options{}), cloud.VaultID("vaults", "platform")
	c.PutSecret(vault, "name", cloud.SecretVersion{Value: "hello"})
	p, client := start(t, c)
	for _, setting := range p.Env() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	options := azcore.ClientOptions{Transport: client}
	credential, err := azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{
		ClientOptions: options, ID: azidentity.ClientID(os.Getenv("AZURE_CLIENT_ID")),
	})
	if err != nil {
		t.Fatal(err)
	}
	secrets, err := azsecrets.NewClient(c.AddVault(vault), credential, &azsecrets.ClientOptions{ClientOptions: options})
	if err != nil {
		t.Fatal(err)
	}
	if secret, err := secrets.GetSecret(t.Context(), "name", "", nil); err != nil || *secret.Value != "hello" {
		t.Errorf("got %v, %v", secret.Value, err)
	}
}

func TestUnknownHostsAndClustersWithoutTheirOwnCAAreRefused(t *testing.T) {
	c := cloud.New(cloud.Options{})
	cluster := c.AddCluster(cloud.ClusterID("prod", "web"), cloud.ClusterSpec{})
	_, client := start(t, c)
	for host, want := range map[string]string{"elsewhere.invalid": "Bad Gateway", cluster.FQDN: "certificate"} {
		response, err := client.Get("https://" + host)
		if err == nil {
			response.Body.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %q", host, err, want)
		}
	}
}
