# yaml-language-server: $schema=../docs/fedmoor.schema.json
#
# One cluster gets workload identity, the Key Vault addon and a stored kubeconfig.
version: 1
installation: platform

rules:
  - name: first
    match:
      scopes:
        - /subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/dev/providers/Microsoft.ContainerService/managedClusters/first
    enable:
      oidcIssuer: true # restarts the API server, and cannot be undone
      workloadIdentity: true
      secretsProvider: true
    grant:
      # Pods mount these vaults' secrets through the addon.
      secretsProvider:
        - /subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/shared/providers/Microsoft.KeyVault/vaults/contoso-apps
    federation:
      - serviceAccount: external-dns/external-dns
        identity: /subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/shared/providers/Microsoft.ManagedIdentity/userAssignedIdentities/external-dns
    credentials:
      # Never a vault that is in a grant: pods could read the kubeconfig.
      - vault: /subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/shared/providers/Microsoft.KeyVault/vaults/contoso-clusters
