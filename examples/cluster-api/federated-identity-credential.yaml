# Azure Service Operator creates this credential as soon as fedmoor has written
# the ConfigMap. It stays the operator's: fedmoor never changes or deletes it.
apiVersion: managedidentity.azure.com/v1api20230131
kind: FederatedIdentityCredential
metadata:
  name: web-external-dns
  namespace: default
spec:
  owner:
    armId: /subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/shared/providers/Microsoft.ManagedIdentity/userAssignedIdentities/external-dns
  audiences:
    - api://AzureADTokenExchange
  issuerFromConfig:
    name: web-oidc
    key: oidc-issuer-profile-url
  subject: system:serviceaccount:external-dns:external-dns
