// A subscription's system topic.
param name string

resource topic 'Microsoft.EventGrid/systemTopics@2022-06-15' = {
  name: name
  location: 'global'
  identity: { type: 'SystemAssigned' } // the storage account takes no key
  properties: { source: subscription().id, topicType: 'Microsoft.Resources.Subscriptions' }
}

output principalId string = topic.identity.principalId
