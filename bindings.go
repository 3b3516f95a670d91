// Package fedmoor moors every AKS cluster to its identities. It is an Azure
// Functions app that reads a cluster's OIDC issuer, federates managed identities
// to it, turns on the Key Vault secrets provider, stores the cluster's
// credentials, and takes the trust away when the cluster is gone.
//
// The program is in cmd/fedmoor and its simulator in cmd/fedmoor-sim. This
// package only carries the app's bindings, for use outside a checkout.
package fedmoor

import "embed"

// Bindings holds host.json and functions/NAME/function.json.
//
//go:embed host.json functions/*/function.json
var Bindings embed.FS
