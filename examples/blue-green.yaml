# yaml-language-server: $schema=../docs/fedmoor.schema.json
#
# Clusters are replaced, not upgraded. Blue and green are trusted side by side,
# and a deleted cluster gives its slots back.
version: 1
installation: platform

rules:
  - name: production
    match:
      scopes:
        - /subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/prod-*
      tags:
        slot: [blue, green]
    enable:
      oidcIssuer: true
      workloadIdentity: true
    federation:
      # An identity trusts at most 20 ServiceAccounts, so this pool has room for
      # 60 clusters. Give every member the same roles.
      - serviceAccount: apps/api
        identityPool:
          - /subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/shared/providers/Microsoft.ManagedIdentity/userAssignedIdentities/api-1
          - /subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/shared/providers/Microsoft.ManagedIdentity/userAssignedIdentities/api-2
          - /subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/shared/providers/Microsoft.ManagedIdentity/userAssignedIdentities/api-3
    export:
      # Annotates apps/api with the client id of the member that its cluster was given.
      serviceAccounts: true

cleanup:
  deletedClusters: delete
