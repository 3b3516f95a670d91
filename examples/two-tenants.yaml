# yaml-language-server: $schema=../docs/fedmoor.schema.json
#
# One installation serves its own tenant and another. Fabrikam's clusters use
# Fabrikam's identity, and their kubeconfigs go to the home tenant's vault.
version: 1
installation: platform

tenants:
  - name: contoso # home: it has no clientId
    allowedClusters:
      # Without this, nothing at home would serve another tenant's cluster.
      - /subscriptions/22222222-2222-2222-2222-222222222222/resourceGroups/aks
  - name: fabrikam
    tenantId: ffffffff-ffff-ffff-ffff-ffffffffffff
    clientId: cccccccc-cccc-cccc-cccc-cccccccccccc # a multi-tenant app that trusts the function's identity
    scopes:
      - /subscriptions/22222222-2222-2222-2222-222222222222

rules:
  - name: contoso
    match:
      scopes:
        - /subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/aks
    federation:
      - serviceAccount: external-dns/external-dns
        identity: /subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/shared/providers/Microsoft.ManagedIdentity/userAssignedIdentities/external-dns
    credentials: &credentials
      - vault: /subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/shared/providers/Microsoft.KeyVault/vaults/contoso-clusters

  - name: fabrikam
    match:
      scopes:
        - /subscriptions/22222222-2222-2222-2222-222222222222/resourceGroups/aks
    federation:
      - serviceAccount: external-dns/external-dns
        identity: /subscriptions/22222222-2222-2222-2222-222222222222/resourceGroups/shared/providers/Microsoft.ManagedIdentity/userAssignedIdentities/external-dns
    credentials: *credentials
