package storage

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

const leaseHeader = "X-Ms-Lease-Id"

type leaseState string

const (
	available leaseState = "available"
	leased    leaseState = "leased"
	expired   leaseState = "expired"
	breaking  leaseState = "breaking"
	broken    leaseState = "broken"
)

type lease struct {
	id       string
	duration time.Duration // negative for a lease without end
	ends     time.Time     // zero for a lease without end
	broken   bool
}

func (l *lease) held() bool { return l.id != "" && (l.ends.IsZero() || time.Now().Before(l.ends)) }

func (l *lease) state() leaseState {
	switch held := l.held(); {
	case l.id == "":
		return available
	case held && l.broken:
		return breaking
	case held:
		return leased
	case l.broken:
		return broken
	}
	return expired
}

func (l *lease) status() string {
	if l.held() {
		return "locked"
	}
	return "unlocked"
}

// admit checks the lease id, or the lack of one, on a request that touches the blob.
func (l *lease) admit(c *call) error {
	const status = http.StatusPreconditionFailed
	switch id, held := c.header.Get(leaseHeader), l.held(); {
	case held && id == "":
		return refuse(status, "LeaseIdMissing", "There is currently a lease on the blob and no lease ID was specified in the request.")
	case held && !strings.EqualFold(id, l.id):
		return refuse(status, "LeaseIdMismatchWithBlobOperation", "The lease ID specified did not match the lease ID for the blob.")
	case held || id == "":
		return nil
	case strings.EqualFold(id, l.id):
		return refuse(status, "LeaseLost", "A lease ID was specified, but the lease for the blob has expired.")
	}
	return refuse(status, "LeaseNotPresentWithBlobOperation", "There is currently no lease on the blob.")
}

func (a *Account) leaseBlob(c *call) error {
	b, err := a.blob(c)
	if err != nil {
		return err
	}
	if err := c.conditions(b.version); err != nil {
		return err
	}
	b.write(c.out)
	switch action := c.header.Get("X-Ms-Lease-Action"); action {
	case "acquire":
		return b.lease.acquire(c)
	case "renew":
		return b.lease.renew(c)
	case "release":
		return b.lease.release(c)
	case "break":
		return b.lease.breakOff(c)
	default:
		return refuse(http.StatusNotImplemented, "NotImplemented", "The simulator does not know the lease action %q.", action)
	}
}

func (l *lease) acquire(c *call) error {
	seconds, _ := strconv.Atoi(c.header.Get("X-Ms-Lease-Duration"))
	id := cmp.Or(c.header.Get("X-Ms-Proposed-Lease-Id"), uuid.NewString())
	switch {
	case seconds != -1 && (seconds < 15 || seconds > 60):
		return refuse(http.StatusBadRequest, "InvalidHeaderValue", "x-ms-lease-duration is 15 to 60 seconds, or -1.")
	case uuid.Validate(id) != nil:
		return refuse(http.StatusBadRequest, "InvalidHeaderValue", "x-ms-proposed-lease-id is not a GUID.")
	case l.held() && !strings.EqualFold(id, l.id):
		return refuse(http.StatusConflict, "LeaseAlreadyPresent", "There is already a lease present.")
	case l.state() == breaking:
		return refuse(http.StatusConflict, "LeaseIsBreakingAndCannotBeAcquired", "The lease is breaking and cannot be acquired until it is broken.")
	}
	*l = lease{id: id, duration: time.Duration(seconds) * time.Second}
	l.extend(c)
	c.status = http.StatusCreated
	return nil
}

func (l *lease) renew(c *call) error {
	if err := l.checkHolder(c); err != nil {
		return err
	}
	if l.broken {
		return refuse(http.StatusConflict, "LeaseIsBrokenAndCannotBeRenewed", "The lease has been broken and cannot be renewed.")
	}
	l.extend(c)
	return nil
}

func (l *lease) extend(c *call) {
	if l.duration > 0 {
		l.ends = time.Now().Add(l.duration)
	}
	c.out.Set(leaseHeader, l.id)
}

func (l *lease) release(c *call) error {
	if err := l.checkHolder(c); err != nil {
		return err
	}
	*l = lease{}
	return nil
}

func (l *lease) checkHolder(c *call) error {
	if l.id == "" || !strings.EqualFold(c.header.Get(leaseHeader), l.id) {
		return refuse(http.StatusConflict, "LeaseIdMismatchWithLeaseOperation", "The lease ID specified did not match the lease ID for the blob.")
	}
	return nil
}

// breakOff ends the lease after the break period or its own term, whichever is sooner.
func (l *lease) breakOff(c *call) error {
	period := c.header.Get("X-Ms-Lease-Break-Period")
	seconds, err := strconv.Atoi(cmp.Or(period, "0"))
	if err != nil || seconds < 0 || seconds > 60 {
		return refuse(http.StatusBadRequest, "InvalidHeaderValue", "x-ms-lease-break-period is 0 to 60 seconds.")
	}
	if l.id == "" {
		return refuse(http.StatusConflict, "LeaseNotPresentWithLeaseOperation", "There is currently no lease on the blob.")
	}
	if at := time.Now().Add(time.Duration(seconds) * time.Second); l.ends.IsZero() || period != "" && at.Before(l.ends) {
		l.ends = at
	}
	l.broken = true
	c.out.Set("X-Ms-Lease-Time", strconv.Itoa(int(max(0, time.Until(l.ends).Round(time.Second).Seconds()))))
	c.status = http.StatusAccepted
	return nil
}
