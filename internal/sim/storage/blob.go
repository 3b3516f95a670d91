package storage

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"
)

const maxBlobName = 1024

type blob struct {
	version
	data        []byte // replaced, never changed: answers share it
	contentType string
	metadata    metadata
	lease       lease
}

func (a *Account) blob(c *call) (*blob, error) {
	ct, err := a.container(c.parent)
	if err != nil {
		return nil, err
	}
	if b, ok := ct.blobs[c.child]; ok {
		return b, nil
	}
	return nil, refuse(http.StatusNotFound, "BlobNotFound", "The specified blob does not exist.")
}

// writable finds a blob that the request's lease and conditions allow it to change.
func (a *Account) writable(c *call) (*blob, error) {
	b, err := a.blob(c)
	if err != nil {
		return nil, err
	}
	return b, cmp.Or(b.lease.admit(c), c.conditions(b.version))
}

func (a *Account) putBlob(c *call) error {
	ct, err := a.container(c.parent)
	if err != nil {
		return err
	}
	m, err := readMetadata(c.header)
	switch {
	case err != nil:
		return err
	case c.header.Get("X-Ms-Blob-Type") != "BlockBlob":
		return refuse(http.StatusNotImplemented, "NotImplemented", "The simulator has only block blobs.")
	case utf8.RuneCountInString(c.child) > maxBlobName:
		return refuse(http.StatusBadRequest, "OutOfRangeInput", "A blob's name has at most %d characters.", maxBlobName)
	}
	b, exists := ct.blobs[c.child]
	if !exists {
		b = &blob{}
	}
	if err := b.lease.admit(c); err != nil {
		return err
	}
	if exists && c.header.Get("If-None-Match") == "*" {
		return refuse(http.StatusConflict, "BlobAlreadyExists", "The specified blob already exists.")
	}
	if err := c.conditions(b.version); err != nil {
		return err
	}
	b.data, b.metadata = c.body, m
	b.contentType = cmp.Or(c.header.Get("X-Ms-Blob-Content-Type"), c.header.Get("Content-Type"), "application/octet-stream")
	a.touch(b).write(c.out)
	ct.put(c.child, b)
	c.status = http.StatusCreated
	return nil
}

// touch records a write, after which a lapsed lease can no longer be renewed.
func (a *Account) touch(b *blob) version {
	if !b.lease.held() {
		b.lease = lease{}
	}
	b.version = a.newVersion()
	return b.version
}

func (a *Account) getBlob(c *call) error {
	b, err := a.blob(c)
	if err != nil {
		return err
	}
	if c.header.Get(leaseHeader) != "" {
		if err := b.lease.admit(c); err != nil {
			return err
		}
	}
	b.write(c.out)
	if err := c.conditions(b.version); err != nil {
		return err
	}
	b.metadata.write(c.out)
	c.out.Set("Content-Type", b.contentType)
	c.out.Set("X-Ms-Blob-Type", "BlockBlob")
	c.out.Set("X-Ms-Lease-State", string(b.lease.state()))
	c.out.Set("X-Ms-Lease-Status", b.lease.status())
	return c.sendRange(b.data)
}

func (c *call) sendRange(data []byte) error {
	span := cmp.Or(c.header.Get("X-Ms-Range"), c.header.Get("Range"))
	if span == "" {
		c.reply = append([]byte{}, data...)
		return nil
	}
	first, last := 0, len(data)-1
	n, _ := fmt.Sscanf(span, "bytes=%d-%d", &first, &last) // the end is optional
	if last = min(last, len(data)-1); n == 0 || first < 0 || first > last {
		return refuse(http.StatusRequestedRangeNotSatisfiable, "InvalidRange", "The range specified is invalid for the current size of the resource.")
	}
	c.out.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, last, len(data)))
	c.status, c.reply = http.StatusPartialContent, data[first:last+1]
	return nil
}

func (a *Account) setBlobMetadata(c *call) error {
	m, err := readMetadata(c.header)
	if err != nil {
		return err
	}
	b, err := a.writable(c)
	if err != nil {
		return err
	}
	b.metadata = m
	a.touch(b).write(c.out)
	return nil
}

func (a *Account) deleteBlob(c *call) error {
	if _, err := a.writable(c); err != nil {
		return err
	}
	a.containers[c.parent].remove(c.child)
	c.status = http.StatusAccepted
	return nil
}

// conditions checks the If-* headers against a version, which is zero for a missing blob.
func (c *call) conditions(v version) error {
	matches := func(etag string) bool {
		return v.etag != "" && (etag == "*" || strings.Trim(etag, `"`) == strings.Trim(v.etag, `"`))
	}
	changed, unchanged := false, matches(c.header.Get("If-None-Match"))
	if etag := c.header.Get("If-Match"); etag != "" {
		changed = !matches(etag)
	}
	if t, err := http.ParseTime(c.header.Get("If-Unmodified-Since")); err == nil {
		changed = changed || v.modified.After(t)
	}
	if t, err := http.ParseTime(c.header.Get("If-Modified-Since")); err == nil {
		unchanged = unchanged || !v.modified.After(t)
	}
	if !changed && !unchanged {
		return nil
	}
	status := http.StatusPreconditionFailed
	if !changed && (c.method == http.MethodGet || c.method == http.MethodHead) {
		status = http.StatusNotModified
	}
	return refuse(status, "ConditionNotMet", "The condition specified using HTTP conditional header(s) is not met.")
}
