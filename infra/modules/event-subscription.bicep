// The subscription to cluster writes and deletes, and the alert for those that cannot be delivered.
import { delivery, storageNames } from '../types.bicep'

param name string
param topicName string
param to delivery
@secure()
param webhookUrl string
param actionGroupIds string[]

resource topic 'Microsoft.EventGrid/systemTopics@2022-06-15' existing = {
  name: topicName
}

var destinations = {
  function: { endpointType: 'AzureFunction', properties: { resourceId: '${to.?appId ?? ''}/functions/ClusterEvent' } }
  webhook: { endpointType: 'WebHook', properties: { endpointUrl: webhookUrl } }
  queue: { endpointType: 'StorageQueue', properties: { resourceId: to.storageId, queueName: storageNames.work } }
}

resource clusterEvents 'Microsoft.EventGrid/systemTopics/eventSubscriptions@2022-06-15' = {
  parent: topic
  name: name
  properties: {
    eventDeliverySchema: 'EventGridSchema'
    filter: {
      includedEventTypes: ['Microsoft.Resources.ResourceWriteSuccess', 'Microsoft.Resources.ResourceDeleteSuccess']
      advancedFilters: [
        {
          operatorType: 'StringIn'
          key: 'data.operationName'
          values: ['Microsoft.ContainerService/managedClusters/write', 'Microsoft.ContainerService/managedClusters/delete']
        }
      ]
    }
    destination: to.kind == 'queue' ? null : destinations[to.kind]
    deliveryWithResourceIdentity: to.kind == 'queue' ? { identity: { type: 'SystemAssigned' }, destination: destinations.queue } : null
    deadLetterWithResourceIdentity: {
      identity: { type: 'SystemAssigned' }
      deadLetterDestination: {
        endpointType: 'StorageBlob'
        properties: { resourceId: to.storageId, blobContainerName: storageNames.deadLetters }
      }
    }
    // The sweep has made up for an event long before Event Grid's own day is over, and the alert waits for this.
    retryPolicy: { eventTimeToLiveInMinutes: 60 }
  }
}

resource deadLettered 'Microsoft.Insights/metricAlerts@2018-03-01' = {
  name: '${name}-event.deadLettered'
  location: 'global'
  properties: {
    description: 'A cluster event could not be delivered to fedmoor. It is in the container ${storageNames.deadLetters}.'
    enabled: true
    severity: 2
    scopes: [topic.id]
    evaluationFrequency: 'PT15M'
    windowSize: 'PT1H'
    criteria: {
      'odata.type': 'Microsoft.Azure.Monitor.SingleResourceMultipleMetricCriteria'
      allOf: [
        {
          criterionType: 'StaticThresholdCriterion'
          name: 'deadLettered'
          metricNamespace: 'Microsoft.EventGrid/systemTopics'
          metricName: 'DeadLetteredCount'
          dimensions: [{ name: 'EventSubscriptionName', operator: 'Include', values: [clusterEvents.name] }]
          timeAggregation: 'Total'
          operator: 'GreaterThan'
          threshold: 0
          skipMetricValidation: true // a new topic has no metrics yet
        }
      ]
    }
    actions: [for i in range(0, length(actionGroupIds)): { actionGroupId: actionGroupIds[i] }]
  }
}
