#!/usr/bin/env bash
# Gives every cluster a FIC and a stored kubeconfig, with as few az commands as can do it.
set -euo pipefail
export group=shared identity=dns vault=https://platform.vault.azure.net
secrets() { az rest --resource https://vault.azure.net "$@"; } # `az keyvault secret` is broken in Debian's build

store() {
	az aks get-credentials -g "$1" -n "$2" --file - | python3 -c 'import json, sys; json.dump({"value": sys.stdin.read()}, sys.stdout)' >"$2.json"
	secrets --method put --url "$vault/secrets/$2?api-version=7.4" --body "@$2.json" -o none
}
export -f secrets store

az aks list --query '[].[resourceGroup, name, oidcIssuerProfile.issuerUrl]' -o tsv >clusters &
az identity federated-credential list -g $group --identity-name $identity --query '[].issuer' -o tsv >trusted &
secrets --url "$vault/secrets?api-version=7.4" --query 'value[].id' -o tsv >stored &
wait

# Azure refuses concurrent writes to one identity, so only the secrets go side by side.
while read -r _ name issuer; do
	grep -qxF "$issuer" trusted || az identity federated-credential create -g $group --identity-name $identity -n "$name" \
		--issuer "$issuer" --subject system:serviceaccount:dns:dns --audiences api://AzureADTokenExchange -o none
done <clusters &
while read -r cluster_group name _; do
	grep -q "/$name\$" stored || echo "$cluster_group $name"
done <clusters | xargs -r -L 1 -P 4 bash -euo pipefail -c 'store "$@"' -
wait
