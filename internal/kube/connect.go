package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedmoor/fedmoor/internal/azure"
	"github.com/fedmoor/fedmoor/internal/kubeconfig"
	"github.com/fedmoor/fedmoor/internal/resource"
)

// Reasons for what goes wrong inside a cluster. They are stable.
const (
	Unreachable  = "ClusterUnreachable"
	Unauthorized = "ClusterUnauthorized"
	Forbidden    = "ClusterForbidden"
	Clash        = "FieldConflict"
	Refused      = "ClusterRefused"
)

const requestTimeout = 10 * time.Second

// Conn is a way into one cluster.
type Conn struct {
	// Config is the kubeconfig that the connection was made from.
	Config kubeconfig.Config

	cluster resource.ID
	fenced  bool
	session *azure.Session
	client  *dynamic.DynamicClient
}

// Connect prepares a connection and calls nothing. Where config would run
// kubelogin, the session's own Entra token is sent instead. fenced says that
// the cluster is private or firewalled, so that silence from it will not pass.
func Connect(session *azure.Session, cluster resource.ID, config kubeconfig.Config, fenced bool) (*Conn, error) {
	secure := &tls.Config{RootCAs: x509.NewCertPool()}
	secure.RootCAs.AppendCertsFromPEM(config.CA)
	if pair, err := tls.X509KeyPair(config.Cert, config.Key); err == nil {
		secure.Certificates = []tls.Certificate{pair}
	}
	c := &Conn{Config: config, cluster: cluster, fenced: fenced, session: session}
	var err error
	c.client, err = dynamic.NewForConfigAndClient(
		&rest.Config{Host: config.Server, UserAgent: "fedmoor", QPS: -1, WarningHandler: rest.NoWarnings{}},
		&http.Client{
			Transport:     bearer{c, azure.Traced(session.Network(secure))},
			Timeout:       requestTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	)
	return c, err
}

type bearer struct {
	*Conn
	next http.RoundTripper
}

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	token := b.Config.Token
	if b.Config.Exec != nil {
		// The audience is fixed here: a kubeconfig must not be able to ask for a token for ARM.
		entra, err := b.session.Credential().GetToken(req.Context(), policy.TokenRequestOptions{Scopes: []string{kubeconfig.ServerApp + "/.default"}})
		if err != nil {
			return nil, err
		}
		token = entra.Token
	}
	if token != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return b.next.RoundTrip(req)
}

// explain puts the API server's errors in the classes that Azure's have.
func (c *Conn) explain(ctx context.Context, err error, verb string, kind Kind) error {
	if err == nil {
		return nil
	}
	if sorted, ok := errors.AsType[*azure.Problem](err); ok {
		return sorted
	}
	name := c.cluster.Short()
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	switch {
	case ctx.Err() != nil:
		return azure.Later(azure.TimedOut, "no answer in time from the API server of %s", name)
	case !answered && c.fenced:
		return azure.Block(Unreachable, "cannot reach the API server of %s, which is private or firewalled (%v); give the app a network path with VNet integration, or deliver `fedmoor manifests %s` through GitOps", name, err, c.cluster.Name())
	case !answered:
		return azure.Later(Unreachable, "cannot reach the API server of %s: %v", name, err)
	case apierrors.IsUnauthorized(err):
		return azure.Block(Unauthorized, "the API server of %s does not accept our credential; check that the cluster's Entra tenant is the one in the policy", name)
	case apierrors.IsForbidden(err):
		return azure.Block(Forbidden, "may not %s %s in %s: %s; `fedmoor permissions` lists the roles to assign", verb, kind.resource().Resource, name, status.ErrStatus.Message)
	case apierrors.IsConflict(err) && verb == "apply":
		return azure.Block(Clash, "%s; fedmoor does not force a field, so remove it there or from the policy", status.ErrStatus.Message)
	case apierrors.IsConflict(err), apierrors.IsNotFound(err), apierrors.IsTooManyRequests(err), status.ErrStatus.Code >= http.StatusInternalServerError:
		return azure.Later(azure.Busy, "the API server of %s: %s", name, status.ErrStatus.Message)
	default:
		return &azure.Problem{Class: azure.Failed, Reason: Refused, Message: fmt.Sprintf("the API server of %s: %s", name, status.ErrStatus.Message)}
	}
}
