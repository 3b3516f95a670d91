package storage

import (
	"net/http"
	"strings"
)

// A route is what tells one operation from another.
type route struct{ method, target, comp string }

var blobOperations = map[route]operation{
	{http.MethodGet, "account", "list"}:   {"ListContainers", "blobServices/containers/read", (*Account).listContainers},
	{http.MethodPut, "container", ""}:     {"CreateContainer", "blobServices/containers/write", (*Account).createContainer},
	{http.MethodGet, "container", ""}:     {"GetContainerProperties", "blobServices/containers/read", (*Account).getContainer},
	{http.MethodDelete, "container", ""}:  {"DeleteContainer", "blobServices/containers/delete", (*Account).deleteContainer},
	{http.MethodGet, "container", "list"}: {"ListBlobs", "blobServices/containers/blobs/read", (*Account).listBlobs},
	{http.MethodPut, "blob", ""}:          {"PutBlob", "blobServices/containers/blobs/write", (*Account).putBlob},
	{http.MethodGet, "blob", ""}:          {"GetBlob", "blobServices/containers/blobs/read", (*Account).getBlob},
	{http.MethodHead, "blob", ""}:         {"GetBlobProperties", "blobServices/containers/blobs/read", (*Account).getBlob},
	{http.MethodDelete, "blob", ""}:       {"DeleteBlob", "blobServices/containers/blobs/delete", (*Account).deleteBlob},
	{http.MethodPut, "blob", "metadata"}:  {"SetBlobMetadata", "blobServices/containers/blobs/write", (*Account).setBlobMetadata},
	{http.MethodPut, "blob", "lease"}:     {"LeaseBlob", "blobServices/containers/blobs/write", (*Account).leaseBlob},
}

func routeBlob(c *call) (operation, bool) {
	r := route{method: c.method, comp: c.query.Get("comp")}
	switch {
	case c.query.Has("delimiter") || c.query.Has("snapshot") || c.query.Has("versionid") || c.header.Get("X-Ms-Copy-Source") != "":
		return operation{}, false
	case c.parent == "":
		r.target = "account"
	case c.child != "":
		r.target = "blob"
	case c.query.Get("restype") == "container":
		r.target = "container"
	}
	op, ok := blobOperations[r]
	return op, ok
}

var queueOperations = map[route]operation{
	{http.MethodPut, "queue", ""}:         {"CreateQueue", "queueServices/queues/write", (*Account).createQueue},
	{http.MethodDelete, "queue", ""}:      {"DeleteQueue", "queueServices/queues/delete", (*Account).deleteQueue},
	{http.MethodGet, "queue", "metadata"}: {"GetQueueMetadata", "queueServices/queues/read", (*Account).getQueue},
	{http.MethodPost, "messages", ""}:     {"PutMessage", "queueServices/queues/messages/add/action", (*Account).putMessage},
	{http.MethodGet, "messages", ""}:      {"GetMessages", "queueServices/queues/messages/process/action", (*Account).getMessages},
	{http.MethodGet, "peek", ""}:          {"PeekMessages", "queueServices/queues/messages/read", (*Account).peekMessages},
	{http.MethodDelete, "messages", ""}:   {"ClearMessages", "queueServices/queues/messages/delete", (*Account).clearMessages},
	{http.MethodPut, "message", ""}:       {"UpdateMessage", "queueServices/queues/messages/write", (*Account).updateMessage},
	{http.MethodDelete, "message", ""}:    {"DeleteMessage", "queueServices/queues/messages/process/action", (*Account).deleteMessage},
}

func routeQueue(c *call) (operation, bool) {
	r := route{method: c.method, comp: c.query.Get("comp")}
	switch {
	case c.parent == "":
		return operation{}, false
	case c.child == "":
		r.target = "queue"
	case c.child == "messages" && c.query.Get("peekonly") == "true":
		r.target = "peek"
	case c.child == "messages":
		r.target = "messages"
	case strings.HasPrefix(c.child, "messages/"):
		r.target = "message"
	}
	op, ok := queueOperations[r]
	return op, ok
}
