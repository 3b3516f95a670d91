// Sends one subscription's cluster events to fedmoor.
targetScope = 'subscription'

import { delivery } from '../types.bicep'

param name string
param location string
param existingTopics string[]
param subscribe bool
param to delivery
@secure()
param webhookUrl string = ''
param actionGroupIds string[]

// Azure allows a subscription one system topic, so others may come to use ours.
// It therefore gets a group of its own, which outlives the app's.
var found = filter(existingTopics, id => startsWith(toLower(id), toLower('${subscription().id}/')))
var topicGroup = empty(found) ? 'fedmoor-events' : split(found[0], '/')[4]
var topicName = empty(found) ? 'subscription-events' : split(found[0], '/')[8]

resource group 'Microsoft.Resources/resourceGroups@2023-07-01' = if (empty(found)) {
  name: 'fedmoor-events'
  location: location
}

module newTopic 'topic.bicep' = if (empty(found)) {
  name: '${name}-topic'
  scope: group
  params: { name: topicName }
}

resource foundTopic 'Microsoft.EventGrid/systemTopics@2022-06-15' existing = if (!empty(found)) {
  name: topicName
  scope: resourceGroup(topicGroup)
}

module access 'topic-access.bicep' = {
  name: '${name}-topic-${uniqueString(subscription().id)}'
  scope: resourceGroup(split(to.storageId, '/')[2], split(to.storageId, '/')[4])
  params: {
    storageName: split(to.storageId, '/')[8]
    principalId: empty(found) ? newTopic.outputs.principalId : foundTopic.identity.principalId
    sendsToQueue: to.kind == 'queue'
  }
}

module eventSubscription 'event-subscription.bicep' = if (subscribe) {
  name: '${name}-subscription'
  scope: resourceGroup(topicGroup)
  params: { name: name, topicName: topicName, to: to, webhookUrl: webhookUrl, actionGroupIds: actionGroupIds }
  dependsOn: [access]
}
