# Gives every cluster a FIC and a stored kubeconfig.

variable "clusters" { type = set(string) }
variable "identity" { type = string }
variable "vault" { type = string }

data "azurerm_kubernetes_cluster" "each" {
  for_each            = var.clusters
  name                = each.key
  resource_group_name = "prod"
}

resource "azurerm_federated_identity_credential" "each" {
  for_each                  = var.clusters
  name                      = each.key
  user_assigned_identity_id = var.identity
  issuer                    = data.azurerm_kubernetes_cluster.each[each.key].oidc_issuer_url
  subject                   = "system:serviceaccount:dns:dns"
  audience                  = ["api://AzureADTokenExchange"]
}

resource "azurerm_key_vault_secret" "each" {
  for_each     = var.clusters
  name         = each.key
  key_vault_id = var.vault
  value        = data.azurerm_kubernetes_cluster.each[each.key].kube_config_raw
}
