// Package storage simulates one Azure Storage account: the part of the Blob
// and Queue services that fedmoor and the Functions host use.
//
// An account starts no goroutine. Leases and hidden messages are judged
// against the clock when they are read, so it works under testing/synctest.
// An operation that is not simulated is answered with 501, never ignored.
package storage

import (
	"cmp"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"
)

// Options describe an account. The zero value is ready to use.
type Options struct {
	Name   string // default "fedmoor"
	Suffix string // default "core.windows.net"

	// Authorize judges a request that carries a bearer token. An error that
	// wraps [ErrForbidden] is answered with 403, any other with 401. If it is
	// nil, only the shared key is accepted.
	Authorize func(*http.Request, Access) error

	// NoSharedKey refuses the account's key, like allowSharedKeyAccess: false.
	NoSharedKey bool
}

// Account is a storage account. It is safe for concurrent use.
type Account struct {
	opts Options
	key  []byte

	mu         sync.Mutex
	containers map[string]*container
	deleted    map[string]time.Time // when each container's name was given up
	queues     map[string]*queue
	serial     uint64 // the source of ETags, message ids and pop receipts
	requests   map[string]int
}

// New returns an empty account.
func New(opts Options) *Account {
	opts.Name = cmp.Or(opts.Name, "fedmoor")
	opts.Suffix = cmp.Or(opts.Suffix, "core.windows.net")
	key := sha512.Sum512([]byte("simulated account " + opts.Name))
	return &Account{
		opts:       opts,
		key:        key[:],
		containers: map[string]*container{},
		deleted:    map[string]time.Time{},
		queues:     map[string]*queue{},
		requests:   map[string]int{},
	}
}

// Name is the account's name.
func (a *Account) Name() string { return a.opts.Name }

// BlobHost is the host name of [Account.BlobService].
func (a *Account) BlobHost() string { return a.opts.Name + ".blob." + a.opts.Suffix }

// QueueHost is the host name of [Account.QueueService].
func (a *Account) QueueHost() string { return a.opts.Name + ".queue." + a.opts.Suffix }

// BlobService serves the Blob REST API.
func (a *Account) BlobService() http.Handler { return service{a, routeBlob} }

// QueueService serves the Queue REST API.
func (a *Account) QueueService() http.Handler { return service{a, routeQueue} }

// ConnectionString reaches the account with its shared key.
func (a *Account) ConnectionString() string {
	return fmt.Sprintf("DefaultEndpointsProtocol=https;AccountName=%s;AccountKey=%s;EndpointSuffix=%s",
		a.opts.Name, base64.StdEncoding.EncodeToString(a.key), a.opts.Suffix)
}

// Requests counts the HTTP requests so far, failed ones too, by the REST API's
// name for the operation: "PutBlob", "LeaseBlob", "PutMessage" and so on.
func (a *Account) Requests() map[string]int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.requests)
}

func (a *Account) nextSerial() uint64 {
	a.serial++
	return a.serial
}
