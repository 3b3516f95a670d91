//go:build e2e

// Package clients_test keeps the simulator honest with programs and recordings that owe it nothing.
package clients_test

import (
	"testing"
	"time"

	"github.com/fedmoor/fedmoor/internal/sim/cloud"
	"github.com/fedmoor/fedmoor/internal/sim/proxy"
)

var (
	web      = cloud.ClusterID("prod", "web")
	dns      = cloud.IdentityID("prod", "dns")
	platform = cloud.VaultID("vaults", "platform")
)

// serve starts a cloud whose operations end before a client's first poll.
func serve(t *testing.T) (*cloud.Cloud, *proxy.Proxy) {
	t.Helper()
	c := cloud.New(cloud.Options{CreateTime: time.Nanosecond, UpdateTime: time.Nanosecond, DeleteTime: time.Nanosecond})
	p, err := proxy.Start(c)
	ok(t, err)
	t.Cleanup(func() {
		ok(t, p.Close())
		c.Close()
		if t.Failed() {
			for _, request := range c.Requests() {
				t.Log(request, request.Query)
			}
		}
	})
	return c, p
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
