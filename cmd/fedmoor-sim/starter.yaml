# The policy that `fedmoor-sim up` runs when it is given none.
version: 1
installation: sim

rules:
  - name: all
    match:
      scopes:
        - /subscriptions/5ab5c000-0000-4000-8000-000000000001/resourceGroups/aks
    enable:
      oidcIssuer: true
      workloadIdentity: true
      secretsProvider:
        secretRotation: true
    grant:
      secretsProvider:
        - /subscriptions/5ab5c000-0000-4000-8000-000000000001/resourceGroups/shared/providers/Microsoft.KeyVault/vaults/contoso-apps
    federation:
      - serviceAccount: external-dns/external-dns
        identity: /subscriptions/5ab5c000-0000-4000-8000-000000000001/resourceGroups/shared/providers/Microsoft.ManagedIdentity/userAssignedIdentities/external-dns
      - serviceAccount: cert-manager/cert-manager
        identity: /subscriptions/5ab5c000-0000-4000-8000-000000000001/resourceGroups/shared/providers/Microsoft.ManagedIdentity/userAssignedIdentities/cert-manager
    credentials:
      - vault: /subscriptions/5ab5c000-0000-4000-8000-000000000001/resourceGroups/shared/providers/Microsoft.KeyVault/vaults/contoso-clusters
