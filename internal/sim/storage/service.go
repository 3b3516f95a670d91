package storage

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// maxBody is far below Azure's limit for a blob, but keeps the simulator's memory bounded.
const maxBody = 64 << 20

// Error is a refusal by the service.
type Error struct {
	Status  int
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

func refuse(status int, code, format string, args ...any) error {
	return &Error{status, code, fmt.Sprintf(format, args...)}
}

// An operation is one entry of the REST API. It runs with the account locked.
type operation struct {
	name   string
	action string // what Azure RBAC asks of the caller, under Microsoft.Storage/storageAccounts/
	run    func(*Account, *call) error
}

// A call is one request and its answer, which is sent once the lock is released.
type call struct {
	method string
	header http.Header
	query  url.Values
	body   []byte
	parent string // the container or queue
	child  string // the rest of the path

	status int
	out    http.Header
	reply  []byte
}

type service struct {
	account *Account
	route   func(*call) (operation, bool)
}

func (s service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{method: r.Method, header: canonical(r.Header), query: r.URL.Query(), status: http.StatusOK, out: w.Header()}
	c.parent, c.child, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if err := s.serve(r, c); err != nil {
		c.fail(err)
	}
	c.out.Set("Date", httpTime(time.Now()))
	c.out.Set("X-Ms-Version", c.header.Get("X-Ms-Version"))
	if c.reply != nil {
		c.out.Set("Content-Length", strconv.Itoa(len(c.reply)))
	}
	w.WriteHeader(c.status)
	if r.Method != http.MethodHead && c.status != http.StatusNotModified {
		_, _ = w.Write(c.reply)
	}
}

func (s service) serve(r *http.Request, c *call) error {
	a := s.account
	op, ok := s.route(c)
	if !ok {
		return refuse(http.StatusNotImplemented, "NotImplemented", "The simulator does not know %s %s.", r.Method, r.URL.RequestURI())
	}
	err := a.admit(r, c, op)
	if err == nil {
		err = c.read(r)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests[op.name]++
	if err != nil {
		return err
	}
	return op.run(a, c)
}

func (c *call) read(r *http.Request) (err error) {
	if c.header.Get("X-Ms-Version") == "" {
		return refuse(http.StatusBadRequest, "MissingRequiredHeader", "The header x-ms-version is missing.")
	}
	if c.parent != "" && !validName(c.parent) {
		return errBadName(c.parent)
	}
	if r.Body == nil {
		return nil
	}
	if c.body, err = io.ReadAll(io.LimitReader(r.Body, maxBody+1)); err != nil {
		return refuse(http.StatusBadRequest, "InvalidInput", "The body cannot be read: %v.", err)
	}
	if len(c.body) > maxBody {
		return refuse(http.StatusRequestEntityTooLarge, "RequestBodyTooLarge", "The simulator takes at most %d bytes.", maxBody)
	}
	return nil
}

func (c *call) fail(err error) {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		e = &Error{http.StatusInternalServerError, "InternalError", err.Error()}
	}
	c.status = e.Status
	c.out.Set("X-Ms-Error-Code", e.Code)
	_ = c.sendXML(struct { // two strings always marshal
		XMLName       xml.Name `xml:"Error"`
		Code, Message string
	}{Code: e.Code, Message: e.Message})
}

func (c *call) sendXML(v any) error {
	body, err := xml.Marshal(v)
	c.out.Set("Content-Type", "application/xml")
	c.reply = append([]byte(xml.Header), body...)
	return err
}

// number reads a query parameter that must lie in [least, most].
func (c *call) number(name string, fallback, least, most int) (int, error) {
	if !c.query.Has(name) {
		return fallback, nil
	}
	n, err := strconv.Atoi(c.query.Get(name))
	if err != nil {
		return 0, refuse(http.StatusBadRequest, "InvalidQueryParameterValue", "%s is not a number.", name)
	}
	if n < least || n > most {
		return 0, refuse(http.StatusBadRequest, "OutOfRangeQueryParameterValue", "%s is %d, outside %d to %d.", name, n, least, most)
	}
	return n, nil
}

// canonical spells header names as a server would: the SDK writes its own in
// lower case, and an in-process transport may hand them over as they are.
func canonical(h http.Header) http.Header {
	out := make(http.Header, len(h))
	for name, values := range h {
		out[http.CanonicalHeaderKey(name)] = values
	}
	return out
}

var nameSyntax = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

func validName(name string) bool {
	return len(name) >= 3 && len(name) <= 63 && nameSyntax.MatchString(name)
}

func errBadName(name string) error {
	return refuse(http.StatusBadRequest, "InvalidResourceName", "%q is not 3 to 63 lower-case letters, digits and single hyphens.", name)
}

func httpTime(t time.Time) string { return t.UTC().Format(http.TimeFormat) }
