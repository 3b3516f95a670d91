//go:build e2e

package clients_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fedmoor/fedmoor/internal/sim/cloud"
	"github.com/fedmoor/fedmoor/internal/sim/peers"
)

const onboarding = `
resource "azurerm_resource_group" "prod" {
  name     = "prod"
  location = "westeurope"
}

resource "azurerm_kubernetes_cluster" "web" {
  name                = "web"
  location            = azurerm_resource_group.prod.location
  resource_group_name = azurerm_resource_group.prod.name
  dns_prefix          = "web"
  oidc_issuer_enabled = true

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_DS2_v2"
    node_count = 1
  }
  identity {
    type = "SystemAssigned"
  }
}

data "azurerm_kubernetes_cluster" "old" {
  name                = "old"
  resource_group_name = "legacy"
}

resource "azurerm_user_assigned_identity" "dns" {
  name                = "dns"
  location            = azurerm_resource_group.prod.location
  resource_group_name = azurerm_resource_group.prod.name
}

resource "azurerm_federated_identity_credential" "web" {
  name                      = "web"
  user_assigned_identity_id = azurerm_user_assigned_identity.dns.id
  issuer                    = azurerm_kubernetes_cluster.web.oidc_issuer_url
  subject                   = "system:serviceaccount:dns:dns"
  audience                  = ["api://AzureADTokenExchange"]
}

resource "azurerm_key_vault_secret" "old" {
  name         = "old"
  key_vault_id = %q
  value        = data.azurerm_kubernetes_cluster.old.kube_config_raw
}
`

func TestOpenTofuOnboardsAClusterAndRevertsWhatItsConfigurationLacks(t *testing.T) {
	t.Parallel()
	c, p := serve(t)
	old := c.AddCluster(cloud.ClusterID("legacy", "old"), cloud.ClusterSpec{OIDC: true, Addon: true})
	c.AddVault(platform)
	tofu, err := peers.Tofu(t.Context(), p, t.TempDir())
	ok(t, err)
	plan := func() string {
		t.Helper()
		changes, err := tofu.Plan(t.Context())
		ok(t, err)
		return changes
	}

	ok(t, tofu.Write(fmt.Sprintf(onboarding, platform)))
	ok(t, tofu.Apply(t.Context()))
	cluster, _ := c.Cluster(web)
	equal(t, "issuer", c.FICs(dns)[0].Issuer, cluster.Issuer)
	equal(t, "secret", c.Secrets(platform)[0].Value, string(c.Kubeconfig(old.ID, false)))
	equal(t, "second plan", plan(), "")

	ok(t, c.SetField(web, "properties.addonProfiles.azureKeyvaultSecretsProvider.enabled", true))
	c.Finish(web)
	equal(t, "sees the addon as drift", strings.Contains(plan(), "- key_vault_secrets_provider"), true)
	ok(t, tofu.Apply(t.Context()))
	cluster, _ = c.Cluster(web)
	equal(t, "addon", cluster.Addon.Enabled, false)

	_, err = tofu.Run(t.Context(), "destroy", "-auto-approve")
	ok(t, err)
	equal(t, "clusters and secrets left", fmt.Sprint(len(c.Clusters()), len(c.Secrets(platform))), "1 0")
}
