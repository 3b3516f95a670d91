// What a system topic may do in the storage account. It is kept from the records, the code and the policy.
import { builtInRoles, storageNames } from '../types.bicep'

param storageName string
param principalId string
param sendsToQueue bool

resource deadLetters 'Microsoft.Storage/storageAccounts/blobServices/containers@2023-01-01' existing = {
  name: '${storageName}/default/${storageNames.deadLetters}'
}

resource work 'Microsoft.Storage/storageAccounts/queueServices/queues@2023-01-01' existing = if (sendsToQueue) {
  name: '${storageName}/default/${storageNames.work}'
}

resource writeDeadLetters 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(deadLetters.id, principalId, builtInRoles.storageBlobDataContributor)
  scope: deadLetters
  properties: {
    principalId: principalId
    principalType: 'ServicePrincipal'
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', builtInRoles.storageBlobDataContributor)
  }
}

resource sendWork 'Microsoft.Authorization/roleAssignments@2022-04-01' = if (sendsToQueue) {
  name: guid(work.id, principalId, builtInRoles.storageQueueDataMessageSender)
  scope: work
  properties: {
    principalId: principalId
    principalType: 'ServicePrincipal'
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', builtInRoles.storageQueueDataMessageSender)
  }
}
