package storage

import (
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	maxPage = 5000

	// Azure holds a deleted container's name for at least this long.
	containerDeletionTime = 30 * time.Second
)

// A version is the state that conditional requests compare with.
type version struct {
	etag     string
	modified time.Time
}

func (a *Account) newVersion() version {
	return version{fmt.Sprintf(`"0x8DE%012X"`, a.nextSerial()), time.Now().Truncate(time.Second)}
}

func (v version) write(h http.Header) {
	h.Set("Etag", v.etag)
	h.Set("Last-Modified", httpTime(v.modified))
}

type container struct {
	version
	metadata metadata
	blobs    map[string]*blob
	names    []string // sorted, so that a page costs its own length
}

func (ct *container) put(name string, b *blob) {
	if i, found := slices.BinarySearch(ct.names, name); !found {
		ct.names = slices.Insert(ct.names, i, name)
	}
	ct.blobs[name] = b
}

func (ct *container) remove(name string) {
	if i, found := slices.BinarySearch(ct.names, name); found {
		ct.names = slices.Delete(ct.names, i, i+1)
	}
	delete(ct.blobs, name)
}

func (a *Account) addContainer(name string, m metadata) *container {
	a.containers[name] = &container{version: a.newVersion(), metadata: m, blobs: map[string]*blob{}}
	return a.containers[name]
}

func (a *Account) container(name string) (*container, error) {
	if ct, ok := a.containers[name]; ok {
		return ct, nil
	}
	return nil, refuse(http.StatusNotFound, "ContainerNotFound", "The specified container does not exist.")
}

func (a *Account) createContainer(c *call) error {
	m, err := readMetadata(c.header)
	switch {
	case err != nil:
		return err
	case a.containers[c.parent] != nil:
		return refuse(http.StatusConflict, "ContainerAlreadyExists", "The specified container already exists.")
	case time.Since(a.deleted[c.parent]) < containerDeletionTime:
		return refuse(http.StatusConflict, "ContainerBeingDeleted", "The specified container is being deleted. Try operation later.")
	}
	a.addContainer(c.parent, m).write(c.out)
	c.status = http.StatusCreated
	return nil
}

func (a *Account) getContainer(c *call) error {
	ct, err := a.container(c.parent)
	if err != nil {
		return err
	}
	ct.write(c.out)
	ct.metadata.write(c.out)
	return nil
}

func (a *Account) deleteContainer(c *call) error {
	if _, err := a.container(c.parent); err != nil {
		return err
	}
	delete(a.containers, c.parent)
	a.deleted[c.parent] = time.Now()
	c.status = http.StatusAccepted
	return nil
}

// A listing is a page of containers or of blobs.
type listing struct {
	XMLName    xml.Name `xml:"EnumerationResults"`
	Container  string   `xml:"ContainerName,attr,omitempty"`
	Prefix     string   `xml:",omitempty"`
	Containers []listed `xml:"Containers>Container"`
	Blobs      []listed `xml:"Blobs>Blob"`
	NextMarker string
}

type listed struct {
	Name        string
	Modified    string   `xml:"Properties>Last-Modified"`
	ETag        string   `xml:"Properties>Etag"`
	Length      *int     `xml:"Properties>Content-Length"`
	ContentType string   `xml:"Properties>Content-Type,omitempty"`
	BlobType    string   `xml:"Properties>BlobType,omitempty"`
	LeaseStatus string   `xml:"Properties>LeaseStatus,omitempty"`
	LeaseState  string   `xml:"Properties>LeaseState,omitempty"`
	Metadata    metadata `xml:",omitempty"`
}

func (a *Account) listContainers(c *call) error {
	names, list, err := c.page(slices.Sorted(maps.Keys(a.containers)))
	if err != nil {
		return err
	}
	for _, name := range names {
		ct := a.containers[name]
		list.Containers = append(list.Containers, listed{Name: name, Modified: httpTime(ct.modified), ETag: ct.etag, Metadata: c.included(ct.metadata)})
	}
	return c.sendXML(list)
}

func (a *Account) listBlobs(c *call) error {
	ct, err := a.container(c.parent)
	if err != nil {
		return err
	}
	names, list, err := c.page(ct.names)
	if err != nil {
		return err
	}
	for _, name := range names {
		b := ct.blobs[name]
		list.Blobs = append(list.Blobs, listed{
			Name: name, Modified: httpTime(b.modified),
			ETag:   strings.Trim(b.etag, `"`), // unlike the header, a blob listing has no quotes
			Length: new(len(b.data)), ContentType: b.contentType, BlobType: "BlockBlob",
			LeaseStatus: b.lease.status(), LeaseState: string(b.lease.state()), Metadata: c.included(b.metadata),
		})
	}
	return c.sendXML(list)
}

// page picks from sorted names those that the request's prefix, marker and size ask for.
func (c *call) page(names []string) ([]string, listing, error) {
	list := listing{Container: c.parent, Prefix: c.query.Get("prefix")}
	size, err := c.number("maxresults", maxPage, 1, math.MaxInt32)
	if err != nil {
		return nil, list, err
	}
	marker, err := base64.RawURLEncoding.DecodeString(c.query.Get("marker"))
	if err != nil {
		return nil, list, refuse(http.StatusBadRequest, "InvalidQueryParameterValue", "The marker is not one that a listing returned.")
	}
	first, _ := slices.BinarySearch(names, max(list.Prefix, string(marker)))
	end := first
	for ; end < len(names) && strings.HasPrefix(names[end], list.Prefix); end++ {
		if end-first == min(size, maxPage) {
			list.NextMarker = base64.RawURLEncoding.EncodeToString([]byte(names[end]))
			break
		}
	}
	return names[first:end], list, nil
}

func (c *call) included(m metadata) metadata {
	if slices.Contains(strings.Split(c.query.Get("include"), ","), "metadata") {
		return m
	}
	return nil
}
