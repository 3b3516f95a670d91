package cloud

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
)

// Transport calls the Cloud on the caller's goroutine, with no sockets, so it works under testing/synctest.
func (c *Cloud) Transport() http.RoundTripper { return transport{c} }

// Client returns a client that uses Transport.
func (c *Cloud) Client() *http.Client { return &http.Client{Transport: c.Transport()} }

type transport struct{ cloud *Cloud }

func (t transport) RoundTrip(out *http.Request) (*http.Response, error) {
	in := out.Clone(out.Context())
	in.Host = cmp.Or(out.Host, out.URL.Host)
	in.RequestURI = out.URL.RequestURI()
	in.RemoteAddr = "127.0.0.1:0"
	if in.Body == nil {
		in.Body = http.NoBody
	}
	defer in.Body.Close()
	if out.URL.Scheme == "https" {
		in.TLS = &tls.ConnectionState{HandshakeComplete: true, ServerName: out.URL.Hostname()}
	}

	if err := out.Context().Err(); err != nil {
		return nil, err
	}
	if !t.cloud.Resolves(in.Host) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: &net.DNSError{Err: "no such host", Name: out.URL.Hostname(), IsNotFound: true}}
	}
	recorder := httptest.NewRecorder()
	if strings.Contains(in.RequestURI, " ") {
		// On a real connection an unescaped space breaks the request line. Some SDK clients leave $filter unescaped.
		http.Error(recorder, "400 Bad Request: the URL holds an unescaped space", http.StatusBadRequest)
		return responseTo(out, recorder), nil
	}
	aborted := serveUntilAbort(t.cloud, recorder, in)
	if err := out.Context().Err(); err != nil {
		return nil, err
	}
	if aborted {
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}
	return responseTo(out, recorder), nil
}

func responseTo(request *http.Request, recorder *httptest.ResponseRecorder) *http.Response {
	response := recorder.Result()
	response.Request = request
	return response
}

// serveUntilAbort treats http.ErrAbortHandler as net/http does: as a dropped connection.
func serveUntilAbort(h http.Handler, w http.ResponseWriter, r *http.Request) (aborted bool) {
	defer func() {
		switch cause := recover(); cause {
		case nil:
		case http.ErrAbortHandler:
			aborted = true
		default:
			panic(cause)
		}
	}()
	h.ServeHTTP(w, r)
	return false
}
