#!/usr/bin/env bash
# Usage: infra/smoke.sh SUBSCRIPTION LOCATION
# Takes one new cluster through its life with the fedmoor CLI, and checks each step with az.
# It works in a resource group of its own, which it deletes however it ends. The cluster costs money meanwhile.
set -euo pipefail

say() { printf '%s\n' "$*" >&2; }
fail() { say "smoke: $*"; exit 1; }
random() { od -An -N"$1" -tx1 /dev/urandom | tr -d ' \n'; }

[ $# = 2 ] || fail "usage: infra/smoke.sh SUBSCRIPTION LOCATION, where SUBSCRIPTION is the id of a scratch subscription"
subscription=$1 location=$2
[[ $subscription =~ ^[0-9a-fA-F-]{36}$ ]] || fail "SUBSCRIPTION must be an id; az account list shows them"
[[ $location =~ ^[a-z0-9]+$ ]] || fail "LOCATION must be a region's short name, such as westeurope"
: "${FEDMOOR:=$(dirname "$0")/../bin/fedmoor}" "${RETRY_SECONDS:=30}"
command -v "$FEDMOOR" >/dev/null || fail "there is no program at $FEDMOOR; run make build"

name=fedmoor-smoke-$(random 4)
group=/subscriptions/$subscription/resourceGroups/$name
cluster=$group/providers/Microsoft.ContainerService/managedClusters/smoke
identity=$group/providers/Microsoft.ManagedIdentity/userAssignedIdentities/smoke
vault=$group/providers/Microsoft.KeyVault/vaults/$name
secrets_officer=/subscriptions/$subscription/providers/Microsoft.Authorization/roleDefinitions/b86a8fe4-44ce-4948-aee5-eccb2c155cd7

ask() { az "$@" --subscription "$subscription" --output tsv | tr -d '\r'; }
run() { az "$@" --subscription "$subscription" --output none; }

expect() { # what got want
	[ "$2" = "$3" ] || fail "$1: got '$2', want '$3'"
	say "ok: $1"
}

fedmoor() { "$FEDMOOR" "$@" --policy "$work/fedmoor.yaml"; }
plan() { fedmoor plan "$cluster" >"$work/plan" 2>&1 && echo 0 || echo $?; }
trusted() { ask identity federated-credential list --resource-group "$name" --identity-name smoke --query '[].issuer'; }
stored() { ask rest --resource "$vault_audience" --url "${vault_url}secrets?api-version=7.4" --query 'length(value)'; }

# claim reads the caller's own token, which needs no right in Microsoft Graph.
claim() { cut -d . -f 2 <<<"$token" | tr '_-' '/+' | awk '{ while (length % 4) $0 = $0 "="; print }' | base64 --decode | sed -n "s/.*\"$1\": *\"\([^\"]*\)\".*/\1/p"; }

clean_up() {
	local status=$?
	rm -rf "$work"
	say "Deleting the resource group $name"
	run group delete --name "$name" --yes || fail "delete it yourself: az group delete --subscription $subscription --name $name"
	[ -z "${vault_url:-}" ] || run keyvault purge --name "$name" --location "$location" || say "The deleted vault $name stays until Azure purges it."
	[ "$status" != 0 ] || say "The smoke test passed."
	exit "$status"
}

token=$(ask account get-access-token --query accessToken)
caller=$(claim oid) caller_type=ServicePrincipal
[ -z "$(claim scp)" ] || caller_type=User # only a person's token has scopes

say "Creating an identity, a vault and a cluster in $name"
work=$(mktemp -d)
trap clean_up EXIT
trap 'exit 130' INT TERM
run group create --name "$name" --location "$location"
run identity create --resource-group "$name" --name smoke --location "$location"
vault_url=$(ask keyvault create --resource-group "$name" --name "$name" --location "$location" --enable-rbac-authorization true --query properties.vaultUri)
vault_audience=https://${vault_url#*.} vault_audience=${vault_audience%/}
# Some packaged builds of az have a broken "role assignment create".
run rest --method put --url "$vault/providers/Microsoft.Authorization/roleAssignments/$(random 4)-$(random 2)-$(random 2)-$(random 2)-$(random 6)?api-version=2022-04-01" \
	--body "{\"properties\": {\"roleDefinitionId\": \"$secrets_officer\", \"principalId\": \"$caller\", \"principalType\": \"$caller_type\"}}"
run aks create --resource-group "$name" --name smoke --location "$location" --node-count 1 --no-ssh-key ${NODE_SIZE:+"--node-vm-size=$NODE_SIZE"}

cat >"$work/fedmoor.yaml" <<POLICY
version: 1
installation: smoke
rules:
  - name: smoke
    match: {scopes: [$group]}
    enable: {oidcIssuer: true, workloadIdentity: true, secretsProvider: {secretRotation: true}}
    federation: [{serviceAccount: smoke/app, identity: $identity}]
    credentials: [{vault: $vault, type: token, token: {serviceAccount: smoke/reader, clusterRole: view}}]
    export: {serviceAccounts: true}
POLICY

# The plan is blocked until the new role has reached the vault.
for _ in 1 2 3 4 5 6 7 8 9 10; do
	code=$(plan)
	[ "$code" = 1 ] || break
	sleep "$RETRY_SECONDS"
done
cat "$work/plan"
expect "the plan has changes to make" "$code" 2

fedmoor apply "$cluster" --yes
shown=$(ask aks show --resource-group "$name" --name smoke --query '[[oidcIssuerProfile.issuerUrl, addonProfiles.azureKeyvaultSecretsProvider.config.enableSecretRotation]]')
IFS=$'\t' read -r issuer rotation <<<"$shown"
expect "the addon is on, with rotation" "$rotation" true
expect "the identity trusts the cluster" "$(trusted)" "$issuer"
expect "the vault has the credential and the identity secret" "$(stored)" 2
expect "a second plan has nothing to do" "$(plan)" 0

fedmoor rotate "$cluster" --yes

say "Deleting the cluster"
run aks delete --resource-group "$name" --name smoke --yes
fedmoor apply "$cluster" --yes
left=$(trusted)
expect "the trust is gone" "$left" ""
expect "the secrets are gone" "$(stored)" 0
