// Package pki makes the simulator's throw-away certificates. Keys are made once per process,
// on first use, and are never written to disk.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"math/big"
	"net"
	"strings"
	"sync"
	"time"
)

// An Authority signs server certificates.
type Authority struct {
	cert   *x509.Certificate
	key    *ecdsa.PrivateKey
	leaves sync.Map // host name → *tls.Certificate
}

var (
	// Public stands in for the authorities that an operating system trusts.
	Public = sync.OnceValue(func() *Authority { return newAuthority("fedmoor simulator", publicKey()) })
	// Cluster signs API servers. Only a kubeconfig names it, so a client that ignores its kubeconfig's CA fails.
	Cluster = sync.OnceValue(func() *Authority { return newAuthority("ca", clusterKey()) })

	publicKey  = sync.OnceValue(newKey)
	clusterKey = sync.OnceValue(newKey)
	leafKey    = sync.OnceValue(newKey)
)

// For returns the authority that vouches for host.
func For(host string) *Authority {
	if strings.Contains(host, ".hcp.") {
		return Cluster()
	}
	return Public()
}

// PEM returns the authority's own certificate.
func (a *Authority) PEM() []byte { return certPEM(a.cert.Raw) }

// Leaf returns a server certificate for host, a name or an IP address.
func (a *Authority) Leaf(host string) *tls.Certificate {
	if cached, ok := a.leaves.Load(host); ok {
		return cached.(*tls.Certificate)
	}
	leaf := template("server")
	leaf.NotBefore, leaf.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if ip := net.ParseIP(host); ip != nil {
		leaf.IPAddresses = []net.IP{ip}
	} else {
		leaf.DNSNames = []string{host}
	}
	cached, _ := a.leaves.LoadOrStore(host, &tls.Certificate{Certificate: [][]byte{a.sign(leaf)}, PrivateKey: leafKey()})
	return cached.(*tls.Certificate)
}

// Client is the PEM material in a local-account kubeconfig.
type Client struct{ CA, Cert, Key []byte }

type clientID struct {
	generation int
	day        int64
}

var clients sync.Map // clientID → Client

// ClusterClient returns a system:masters certificate that lasts two years from the day it was issued.
// Clusters of one day and generation share it, which keeps a large fleet cheap.
func ClusterClient(generation int, issued time.Time) Client {
	day := issued.Truncate(24 * time.Hour)
	id := clientID{generation, day.Unix()}
	if cached, ok := clients.Load(id); ok {
		return cached.(Client)
	}
	// AKS uses 4096-bit RSA keys, which take seconds to make. Padding gives the kubeconfig the same size.
	ca := authorityTemplate("ca")
	ca.ExtraExtensions = padding(880)
	cert := template("masterclient")
	cert.Subject.Organization = []string{"system:masters"}
	cert.NotBefore, cert.NotAfter = day, day.AddDate(2, 0, 0)
	cert.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	cert.ExtraExtensions = padding(3130)
	cached, _ := clients.LoadOrStore(id, Client{
		CA:   certPEM(selfSign(ca, clusterKey())),
		Cert: certPEM(Cluster().sign(cert)),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(leafKey()))}),
	})
	return cached.(Client)
}

func newAuthority(name string, key *ecdsa.PrivateKey) *Authority {
	return &Authority{key: key, cert: must(x509.ParseCertificate(selfSign(authorityTemplate(name), key)))}
}

func authorityTemplate(name string) *x509.Certificate {
	ca := template(name)
	ca.IsCA = true
	ca.KeyUsage |= x509.KeyUsageCertSign
	// The dates are fixed because the first use may be on a test's virtual clock, which starts in 2000.
	ca.NotBefore = time.Date(1999, time.January, 1, 0, 0, 0, 0, time.UTC)
	ca.NotAfter = ca.NotBefore.AddDate(100, 0, 0)
	return ca
}

func template(name string) *x509.Certificate {
	return &x509.Certificate{
		SerialNumber:          must(rand.Int(rand.Reader, new(big.Int).Lsh(big.NewInt(1), 120))),
		Subject:               pkix.Name{CommonName: name},
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
}

// padding is an extension under the enterprise number that RFC 5612 sets aside for examples.
func padding(size int) []pkix.Extension {
	return []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 32473, 1}, Value: must(asn1.Marshal(make([]byte, size)))}}
}

func (a *Authority) sign(cert *x509.Certificate) []byte {
	return must(x509.CreateCertificate(rand.Reader, cert, a.cert, leafKey().Public(), a.key))
}

func selfSign(cert *x509.Certificate, key *ecdsa.PrivateKey) []byte {
	return must(x509.CreateCertificate(rand.Reader, cert, cert, key.Public(), key))
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func certPEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// must is for calls whose inputs are all fixed in this file.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
