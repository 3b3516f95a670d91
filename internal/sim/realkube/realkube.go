// Package realkube runs a real kube-apiserver and etcd on loopback, from the programs on PATH.
// There are no nodes and no controllers: pods never start, and a namespace gets no default ServiceAccount.
package realkube

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedmoor/fedmoor/internal/sim/cloud"
	"github.com/fedmoor/fedmoor/internal/sim/pki"
)

const startTimeout = 2 * time.Minute

// Options set up a Server.
type Options struct {
	// Issuer is the issuer of ServiceAccount tokens.
	Issuer string
	// MaxTokenLifetime, if set, caps tokens. The server accepts no cap under an hour.
	MaxTokenLifetime time.Duration
}

// A Server is a running API server.
type Server struct {
	// Backing says how to reach it, in the form that cloud.BackCluster takes.
	cloud.Backing

	dir       string
	processes []*process
}

// Start returns when the server is ready. The caller must Stop it.
func Start(ctx context.Context, opts Options) (*Server, error) {
	dir, err := os.MkdirTemp("", "fedmoor-kube-")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, Backing: cloud.Backing{CA: pki.Cluster().PEM(), Token: rand.Text()}}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := s.start(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("start kube-apiserver: %w", err), s.Stop())
	}
	return s, nil
}

// Config returns an administrator's client configuration.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: s.URL, BearerToken: s.Token, TLSClientConfig: rest.TLSClientConfig{CAData: s.CA}, QPS: -1}
}

// Stop kills both processes and removes their files.
func (s *Server) Stop() error {
	for _, p := range s.processes {
		p.kill()
	}
	return os.RemoveAll(s.dir)
}

func (s *Server) start(ctx context.Context, opts Options) error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	if err := s.writeCredentials(); err != nil {
		return err
	}
	etcd, peer := fmt.Sprintf("http://127.0.0.1:%d", ports[0]), fmt.Sprintf("http://127.0.0.1:%d", ports[1])
	s.URL = fmt.Sprintf("https://127.0.0.1:%d", ports[2])
	if err := s.launch("etcd", "--data-dir=etcd", "--unsafe-no-fsync",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer); err != nil {
		return err
	}
	if err := s.launch("kube-apiserver", "--etcd-servers="+etcd, fmt.Sprint("--secure-port=", ports[2]),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/16",
		"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer="+opts.Issuer, "--service-account-key-file=signing.key", "--service-account-signing-key-file=signing.key",
		"--service-account-max-token-expiration="+opts.MaxTokenLifetime.String()); err != nil {
		return err
	}

	config := s.Config()
	config.NegotiatedSerializer = serializer.NewCodecFactory(runtime.NewScheme()).WithoutConversion()
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return err
	}
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"} {
		if err := s.await(ctx, func() error { return client.Get().AbsPath(path).Do(ctx).Error() }); err != nil {
			return err
		}
	}
	keys, err := client.Get().AbsPath("/openid/v1/jwks").DoRaw(ctx)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(keys, &s.Keys); err != nil {
		return err
	}
	return aggregateRoles(ctx, dynamic.NewForConfigOrDie(s.Config()))
}

func (s *Server) writeCredentials() error {
	signing, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	leaf := pki.Cluster().Leaf("127.0.0.1")
	leafKey, err := x509.MarshalPKCS8PrivateKey(leaf.PrivateKey)
	if err != nil {
		return err
	}
	write := func(name string, data []byte) error { return os.WriteFile(filepath.Join(s.dir, name), data, 0o600) }
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	return errors.Join(
		write("tls.crt", encode("CERTIFICATE", leaf.Certificate[0])),
		write("tls.key", encode("PRIVATE KEY", leafKey)),
		write("signing.key", encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(signing))),
		write("tokens.csv", []byte(s.Token+",masterclient,masterclient,system:masters\n")),
	)
}

// await retries a check until it passes, a process exits or ctx ends.
func (s *Server) await(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		for _, p := range s.processes {
			if err := p.exited(); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("not ready in time: %w", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func freePorts(n int) ([]int, error) {
	var ports []int
	for range n {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}
