# External Secrets Operator turns the stored kubeconfig into the Secret that
# Cluster API looks for: <cluster>-kubeconfig, with the kubeconfig under "value".
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata:
  name: contoso-clusters
  namespace: default
spec:
  provider:
    azurekv:
      vaultUrl: https://contoso-clusters.vault.azure.net
      authType: WorkloadIdentity
      serviceAccountRef:
        name: external-secrets # its identity needs Key Vault Secrets User on the vault
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: web-kubeconfig
  namespace: default
spec:
  refreshInterval: 15m # well within token.overlap, after which the old token is revoked
  secretStoreRef:
    kind: SecretStore
    name: contoso-clusters
  target:
    name: web-kubeconfig
    template:
      type: cluster.x-k8s.io/secret
      metadata:
        labels:
          cluster.x-k8s.io/cluster-name: web
  data:
    - secretKey: value
      remoteRef:
        key: web-kubeconfig
