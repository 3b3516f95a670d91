// What the admin of another tenant deploys: fedmoor's roles there, and events by webhook. See docs/tenants.md.
targetScope = 'subscription'

import { permission, storageNames } from 'types.bicep'

@description('The region of the resource group.')
param location string = deployment().location

@description('The resource group for events that could not be delivered.')
@maxLength(40)
param resourceGroupName string = 'fedmoor'

@description('The object id of the multi-tenant app\'s service principal in this tenant.')
param principalId string

@description('The roles that the policy needs here, from `fedmoor permissions --tenant NAME -o parameters`.')
param permissions permission[]

@description('The subscriptions whose clusters the policy watches, from the same file.')
param subscriptions string[]

@description('The ids of the system topics that those subscriptions already have. Each needs a system-assigned identity.')
param existingTopics string[] = []

@description('The app\'s Event Grid webhook, with its key. Without it no events are sent, and changes wait for the next sweep.')
@secure()
param webhookUrl string = ''

@description('The action groups to tell when an event cannot be delivered.')
param actionGroupIds string[] = []

var suffix = uniqueString(subscription().id, toLower(resourceGroupName), principalId)
var name = 'fedmoor-${suffix}'
var sendsEvents = !empty(webhookUrl) && !empty(subscriptions)

module roles 'modules/roles.bicep' = [
  for id in union(map(permissions, p => p.subscriptionId), []): {
    name: '${name}-roles-${uniqueString(id)}'
    scope: subscription(id)
    params: { name: name, principalId: principalId, permissions: filter(permissions, p => p.subscriptionId == id) }
  }
]

resource group 'Microsoft.Resources/resourceGroups@2023-07-01' = if (sendsEvents) {
  name: resourceGroupName
  location: location
}

module storage 'modules/storage.bicep' = if (sendsEvents) {
  name: 'storage'
  scope: group
  params: { name: 'fedmoor${suffix}', location: location, containers: [storageNames.deadLetters] }
}

module events 'modules/events.bicep' = [
  for id in subscriptions: if (sendsEvents) {
    name: '${name}-events-${uniqueString(id)}'
    scope: subscription(id)
    params: {
      name: name
      location: location
      existingTopics: existingTopics
      subscribe: true
      to: { kind: 'webhook', storageId: sendsEvents ? storage.outputs.id : '' }
      webhookUrl: webhookUrl
      actionGroupIds: actionGroupIds
    }
  }
]
