version: 1
installation: demo

rules:
  - name: production
    match:
      scopes:
        - /subscriptions/5ab5c000-0000-4000-8000-000000000001/resourceGroups/prod
    enable:
      oidcIssuer: true
      workloadIdentity: true
      secretsProvider: {secretRotation: true}
    grant:
      secretsProvider:
        - /subscriptions/5ab5c000-0000-4000-8000-000000000001/resourceGroups/shared/providers/Microsoft.KeyVault/vaults/contoso-apps
    federation:
      - serviceAccount: external-dns/external-dns
        identity: /subscriptions/5ab5c000-0000-4000-8000-000000000001/resourceGroups/shared/providers/Microsoft.ManagedIdentity/userAssignedIdentities/external-dns
    credentials:
      - vault: &clusters /subscriptions/5ab5c000-0000-4000-8000-000000000001/resourceGroups/shared/providers/Microsoft.KeyVault/vaults/contoso-clusters
      - vault: *clusters
        type: token
        secretName: "{cluster}-{hash}-argo"
        token: {serviceAccount: argocd/deployer, clusterRole: view}
    export:
      serviceAccounts: true
      configMaps:
        - name: kube-system/fedmoor
