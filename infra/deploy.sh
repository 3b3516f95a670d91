#!/usr/bin/env bash
# Deploys fedmoor in the order that Azure needs: resources, code, event subscriptions.
# `make deploy` runs it, and running it again is safe. docs/deploy.md lists the variables.
set -euo pipefail

infra=$(cd "$(dirname "$0")" && pwd)
: "${POLICY:=fedmoor.yaml}" "${RESOURCE_GROUP:=fedmoor}" "${LOCATION:=}" "${SUBSCRIPTION:=}" "${PARAMETERS:=}"
: "${FEDMOOR:=$infra/../bin/fedmoor}" "${PACKAGE:=$infra/../dist/fedmoor.zip}" "${RETRY_SECONDS:=30}"

say() { printf '%s\n' "$*" >&2; }
fail() { say "deploy: $*"; exit 1; }

# ask prints the answer to a query. On Windows, az ends its lines with CRLF.
ask() { az "$@" --output tsv | tr -d '\r'; }

# fold spells a region in one way.
fold() { tr -d ' ' | tr '[:upper:]' '[:lower:]'; }

# retry is for steps that Azure refuses until a new role or key has spread, which takes minutes.
retry() {
	local try
	for try in 1 2 3 4 5 6 7 8 9; do
		"$@" && return
		say "Try $try of 10 failed. A new role or key may still be spreading; the next try is in $RETRY_SECONDS seconds."
		sleep "$RETRY_SECONDS"
	done
	"$@" || fail "it still fails, for the reason above. Once that is put right, run this again"
}

check() {
	command -v az >/dev/null || fail "az is not on PATH; install the Azure CLI"
	[[ $RESOURCE_GROUP =~ ^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$ ]] || fail "RESOURCE_GROUP must be 1 to 40 letters, digits, - and _"
	[ -n "$LOCATION" ] || fail "set LOCATION to a region, as in: make deploy LOCATION=westeurope"
	[ -z "$PARAMETERS" ] || [ -f "$PARAMETERS" ] || fail "PARAMETERS: there is no file $PARAMETERS"
	[ -f "$PACKAGE" ] || fail "there is no package at $PACKAGE; run make package"

	SUBSCRIPTION=$(ask account show ${SUBSCRIPTION:+"--subscription=$SUBSCRIPTION"} --query id) || fail "run az login, or check SUBSCRIPTION"
	local regions
	regions=$(ask functionapp list-flexconsumption-locations --subscription "$SUBSCRIPTION" --query '[].name' | fold) ||
		fail "cannot list the regions with Flex Consumption; if az does not know the command, run az upgrade"
	LOCATION=$(fold <<<"$LOCATION")
	[[ $LOCATION =~ ^[a-z0-9]+$ ]] && grep -qxF "$LOCATION" <<<"$regions" ||
		fail "LOCATION: $LOCATION has no Flex Consumption; use one of: $(paste -sd ' ' - <<<"$regions")"

	case $(ask cloud show --query name) in
	AzureUSGovernment) export FEDMOOR_CLOUD=AzureUSGovernment ;;
	AzureChinaCloud) export FEDMOOR_CLOUD=AzureChina ;;
	*) export FEDMOOR_CLOUD=AzurePublic ;;
	esac
}

# find_topic adds a subscription's system topic, if it has one, to $topics. Azure would refuse a second.
find_topic() {
	local found id identity
	found=$(ask eventgrid system-topic list --subscription "$1" --query '[].[source, id, identity.type]' |
		awk -F '\t' -v source="/subscriptions/$1" 'tolower($1) == source { print $2 "\t" $3 }')
	[ -n "$found" ] || return 0
	IFS=$'\t' read -r id identity <<<"$found"
	say "Using the system topic $id"
	case $identity in
	*SystemAssigned*) ;;
	*UserAssigned*) fail "that topic needs a system-assigned identity beside its user-assigned one; turn it on under Identity in the portal" ;;
	*)
		say "Turning on its system-assigned identity, with which it writes to storage"
		az eventgrid system-topic update --ids "$id" --identity systemassigned --output none
		;;
	esac
	topics+=${topics:+,}\"$id\"
}

deploy() {
	az deployment sub create --subscription "$SUBSCRIPTION" --name "$deployment" --location "$LOCATION" \
		--template-file "$infra/main.bicep" --output none \
		${PARAMETERS:+--parameters "@$work/parameters.json"} --parameters "@$work/permissions.json" \
		--parameters "location=$LOCATION" "resourceGroupName=$RESOURCE_GROUP" "existingTopics=[$topics]" "subscribe=$1"
}

output() { ask deployment sub show --subscription "$SUBSCRIPTION" --name "$deployment" --query "properties.outputs.$1.value"; }

check
deployment=fedmoor-$RESOURCE_GROUP
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# az gives @ and = in an argument meanings of their own, so it gets copies with plain names.
cp -- "$POLICY" "$work/fedmoor.yaml"
[ -z "$PARAMETERS" ] || cp -- "$PARAMETERS" "$work/parameters.json"

say "1/4 Working out the roles that $POLICY needs"
"$FEDMOOR" permissions "--policy=$POLICY" --output parameters >"$work/permissions.json"
topics=
# The watched subscriptions are the only lines of that file with nothing but a GUID.
watched=$(sed -n 's/^ *"\([0-9a-f-]\{36\}\)",\{0,1\}$/\1/p' "$work/permissions.json")
for subscription in $watched; do find_topic "$subscription"; done

say "2/4 Deploying the resources and the roles"
deploy false
app=$(output appName)
policy_url=$(output policyUrl)

say "3/4 Publishing the code to $app"
if [ -n "$policy_url" ]; then
	retry az storage blob upload --subscription "$SUBSCRIPTION" --auth-mode login --blob-url "$policy_url" --file "$work/fedmoor.yaml" --overwrite --output none
fi
retry az functionapp deployment source config-zip --subscription "$SUBSCRIPTION" --resource-group "$RESOURCE_GROUP" --name "$app" --src "$PACKAGE" --output none

say "4/4 Subscribing to cluster events"
retry deploy true

url=$(output appUrl)
say "fedmoor is running at $url. Its next sweep takes up the clusters that exist."
