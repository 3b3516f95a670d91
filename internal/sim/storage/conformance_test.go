package storage_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"
	"github.com/google/go-cmp/cmp"
)

// A fixture is a new container and a new queue, on the simulator or on Azurite.
type fixture struct {
	*testing.T
	container *container.Client
	queue     *azqueue.QueueClient
}

func newFixture(t *testing.T, connection, name string, options azcore.ClientOptions) fixture {
	options.Retry.MaxRetries = -1
	f := fixture{
		t,
		must(container.NewClientFromConnectionString(connection, name, &container.ClientOptions{ClientOptions: options})),
		must(azqueue.NewQueueClientFromConnectionString(connection, name, &azqueue.ClientOptions{ClientOptions: options})),
	}
	f.want("")(f.container.Create(t.Context(), nil))
	f.want("")(f.queue.Create(t.Context(), nil))
	return f
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// want checks a call's error code; "" stands for success.
func (f fixture) want(code string) func(any, error) {
	return func(_ any, err error) {
		f.Helper()
		if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok && refusal.ErrorCode == code || err == nil && code == "" {
			return
		}
		f.Fatalf("want error code %q, got %v", code, err)
	}
}

func (f fixture) equal(got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Fatalf("(-want +got):\n%s", diff)
	}
}

func (f fixture) put(name, text string, conditions *blob.AccessConditions) (blockblob.UploadResponse, error) {
	body := streaming.NopCloser(strings.NewReader(text))
	return f.container.NewBlockBlobClient(name).Upload(f.Context(), body, &blockblob.UploadOptions{AccessConditions: conditions})
}

func (f fixture) get(name string, options *blob.DownloadStreamOptions) string {
	resp := must(f.container.NewBlobClient(name).DownloadStream(f.Context(), options))
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

func (f fixture) lease(name string) *lease.BlobClient {
	return must(lease.NewBlobClient(f.container.NewBlobClient(name), nil))
}

func (f fixture) dequeue(hideSeconds int32) []*azqueue.DequeuedMessage {
	options := &azqueue.DequeueMessagesOptions{NumberOfMessages: new(int32(32)), VisibilityTimeout: &hideSeconds}
	return must(f.queue.DequeueMessages(f.Context(), options)).Messages
}

func ifMatch(etag *azcore.ETag) *blob.AccessConditions {
	return &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: etag}}
}

func holding(l *lease.BlobClient) *blob.AccessConditions {
	return &blob.AccessConditions{LeaseAccessConditions: &blob.LeaseAccessConditions{LeaseID: l.LeaseID()}}
}

var conformance = map[string]func(fixture){
	"a container is created once and takes its blobs with it": func(f fixture) {
		f.want("ContainerAlreadyExists")(f.container.Create(f.Context(), nil))
		f.want("BlobNotFound")(f.container.NewBlobClient("a").GetProperties(f.Context(), nil))
		f.want("")(f.put("a", "x", nil))
		f.want("")(f.container.Delete(f.Context(), nil))
		f.want("ContainerNotFound")(f.put("a", "x", nil))
	},
	"a blob reads back, whole or in part, until it is deleted": func(f fixture) {
		const name = "dir/a b+é.json"
		put := must(f.put(name, "hello", nil))
		f.equal(f.get(name, nil), "hello")
		f.equal(f.get(name, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: 1, Count: 3}}), "ell")
		f.equal(f.get(name, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: 2}}), "llo")
		b := f.container.NewBlobClient(name)
		head := must(b.GetProperties(f.Context(), nil))
		f.equal([]any{head.ETag, *head.ContentLength, head.LastModified}, []any{put.ETag, int64(5), put.LastModified})
		f.want("")(b.Delete(f.Context(), nil))
		f.want("BlobNotFound")(b.Delete(f.Context(), nil))
	},
	"a conditional write loses to an earlier one": func(f fixture) {
		absent := &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
		first := must(f.put("a", "1", absent))
		f.want("BlobAlreadyExists")(f.put("a", "2", absent))
		f.want("")(f.put("a", "3", ifMatch(first.ETag)))
		f.want("ConditionNotMet")(f.put("a", "4", ifMatch(first.ETag)))
		f.want("ConditionNotMet")(f.put("missing", "4", ifMatch(first.ETag)))
		f.want("ConditionNotMet")(f.container.NewBlobClient("a").Delete(f.Context(), &blob.DeleteOptions{AccessConditions: ifMatch(first.ETag)}))
		f.equal(f.get("a", nil), "3")
	},
	"a listing has a prefix, pages and metadata": func(f fixture) {
		for _, name := range []string{"b/3", "a/1", "b/1", "c/1", "b/2"} {
			before := must(f.put(name, "x", nil))
			metadata := map[string]*string{"name_1": &name, "name1": new("<&>")}
			after := must(f.container.NewBlobClient(name).SetMetadata(f.Context(), metadata, nil))
			f.equal(*after.ETag == *before.ETag, false)
		}
		var pages [][]string
		for pager := f.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{
			Prefix: new("b/"), MaxResults: new(int32(2)), Include: container.ListBlobsInclude{Metadata: true},
		}); pager.More(); {
			var page []string
			for _, item := range must(pager.NextPage(f.Context())).Segment.BlobItems {
				f.equal(item.Metadata, map[string]*string{"name_1": item.Name, "name1": new("<&>")})
				f.want("")(f.put(*item.Name, "y", ifMatch(item.Properties.ETag)))
				page = append(page, *item.Name)
			}
			pages = append(pages, page)
		}
		f.equal(pages, [][]string{{"b/1", "b/2"}, {"b/3"}})
		f.want("InvalidMetadata")(f.container.NewBlobClient("a/1").SetMetadata(f.Context(), map[string]*string{"a-b": new("x")}, nil))
	},
	"a lease keeps other writers out until it is released": func(f fixture) {
		mine, theirs := f.lease("a"), f.lease("a")
		f.want("BlobNotFound")(mine.AcquireLease(f.Context(), 15, nil))
		put := must(f.put("a", "1", nil))
		f.want("InvalidHeaderValue")(mine.AcquireLease(f.Context(), 14, nil))
		got := must(mine.AcquireLease(f.Context(), 15, nil))
		f.equal([]any{got.ETag, got.LastModified}, []any{put.ETag, put.LastModified})
		f.want("")(mine.AcquireLease(f.Context(), 15, nil))
		f.want("LeaseAlreadyPresent")(theirs.AcquireLease(f.Context(), 15, nil))
		f.want("LeaseIdMismatchWithLeaseOperation")(theirs.RenewLease(f.Context(), nil))
		f.want("LeaseIdMissing")(f.put("a", "2", nil))
		f.want("LeaseIdMissing")(f.container.NewBlobClient("a").Delete(f.Context(), nil))
		f.want("LeaseIdMismatchWithBlobOperation")(f.put("a", "2", holding(theirs)))
		f.want("")(f.put("a", "3", holding(mine)))
		f.equal(f.get("a", nil), "3")
		f.want("LeaseAlreadyPresent")(theirs.AcquireLease(f.Context(), 15, nil))
		f.want("")(mine.ReleaseLease(f.Context(), nil))
		f.want("")(theirs.AcquireLease(f.Context(), 15, nil))
	},
	"a lease that is not renewed is lost": func(f fixture) {
		kept, lapsed := f.lease("kept"), f.lease("lapsed")
		for name, l := range map[string]*lease.BlobClient{"kept": kept, "lapsed": lapsed} {
			f.want("")(f.put(name, "", nil))
			f.want("")(l.AcquireLease(f.Context(), 15, nil))
		}
		time.Sleep(12 * time.Second)
		f.want("")(kept.RenewLease(f.Context(), nil))
		time.Sleep(5 * time.Second)
		f.want("")(f.put("kept", "x", holding(kept)))
		_, err := f.put("lapsed", "x", holding(lapsed))
		f.equal(err != nil && strings.Contains(err.Error(), "412"), true)
		f.want("")(f.put("lapsed", "theirs", nil))
		f.want("LeaseIdMismatchWithLeaseOperation")(lapsed.RenewLease(f.Context(), nil))
	},
	"a broken lease cannot be renewed": func(f fixture) {
		f.want("")(f.put("a", "", nil))
		mine, theirs := f.lease("a"), f.lease("a")
		f.want("LeaseNotPresentWithLeaseOperation")(theirs.BreakLease(f.Context(), nil))
		f.want("")(mine.AcquireLease(f.Context(), -1, nil))
		f.want("")(theirs.BreakLease(f.Context(), &lease.BlobBreakOptions{BreakPeriod: new(int32(0))}))
		f.want("LeaseIsBrokenAndCannotBeRenewed")(mine.RenewLease(f.Context(), nil))
		f.want("")(theirs.AcquireLease(f.Context(), 15, nil))
	},
	"a message is hidden while it is delayed or taken": func(f fixture) {
		f.want("")(f.queue.EnqueueMessage(f.Context(), "<later>", &azqueue.EnqueueMessageOptions{VisibilityTimeout: new(int32(4))}))
		f.want("")(f.queue.EnqueueMessage(f.Context(), "now", nil))
		peeked := must(f.queue.PeekMessages(f.Context(), &azqueue.PeekMessagesOptions{NumberOfMessages: new(int32(5))})).Messages
		f.equal([]any{len(peeked), *peeked[0].MessageText}, []any{1, "now"})
		first := f.dequeue(4)
		f.equal([]int{len(first), len(f.dequeue(4))}, []int{1, 0})
		f.equal(*must(f.queue.GetProperties(f.Context(), nil)).ApproximateMessagesCount, int32(2))
		time.Sleep(5 * time.Second)
		counts := map[string]int64{}
		for _, m := range f.dequeue(30) {
			counts[*m.MessageText] = *m.DequeueCount
		}
		f.equal(counts, map[string]int64{"<later>": 1, "now": 2})
		f.want("PopReceiptMismatch")(f.queue.DeleteMessage(f.Context(), *first[0].MessageID, *first[0].PopReceipt, nil))
	},
	"a message is updated and deleted with its latest receipt": func(f fixture) {
		f.want("")(f.queue.EnqueueMessage(f.Context(), "old", nil))
		m := f.dequeue(30)[0]
		f.want("")(f.queue.UpdateMessage(f.Context(), *m.MessageID, *m.PopReceipt, "new", nil))
		m = f.dequeue(30)[0]
		f.equal(*m.MessageText, "new")
		f.want("")(f.queue.DeleteMessage(f.Context(), *m.MessageID, *m.PopReceipt, nil))
		f.want("MessageNotFound")(f.queue.DeleteMessage(f.Context(), *m.MessageID, *m.PopReceipt, nil))
	},
	"a message ends with its time to live": func(f fixture) {
		f.want("")(f.queue.EnqueueMessage(f.Context(), "brief", &azqueue.EnqueueMessageOptions{TimeToLive: new(int32(1))}))
		f.want("")(f.queue.EnqueueMessage(f.Context(), "lasting", &azqueue.EnqueueMessageOptions{TimeToLive: new(int32(-1))}))
		time.Sleep(3 * time.Second)
		f.equal(slices.ContainsFunc(f.dequeue(30), func(m *azqueue.DequeuedMessage) bool { return *m.MessageText == "brief" }), false)
	},
	"a queue refuses what is too large, and everything once it is gone": func(f fixture) {
		f.want("")(f.queue.Create(f.Context(), nil))
		f.want("")(f.queue.EnqueueMessage(f.Context(), strings.Repeat("x", 64<<10), nil))
		f.want("RequestBodyTooLarge")(f.queue.EnqueueMessage(f.Context(), strings.Repeat("x", 64<<10+1), nil))
		f.want("OutOfRangeQueryParameterValue")(f.queue.DequeueMessages(f.Context(), &azqueue.DequeueMessagesOptions{NumberOfMessages: new(int32(33))}))
		f.want("")(f.queue.Delete(f.Context(), nil))
		f.want("QueueNotFound")(f.queue.EnqueueMessage(f.Context(), "x", nil))
	},
}
