//go:build e2e

package apiserver_test

import (
	"testing"

	"github.com/fedmoor/fedmoor/internal/sim/cloud"
	"github.com/fedmoor/fedmoor/internal/sim/realkube"
)

func TestTheRealServerConforms(t *testing.T) {
	c := cloud.New(cloud.Options{})
	cluster := c.AddCluster(clusterID, cloud.ClusterSpec{OIDC: true})
	server, err := realkube.Start(t.Context(), realkube.Options{Issuer: cluster.Issuer, MaxTokenLifetime: tokenCap})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop() //nolint:errcheck // only temporary files can be left
	c.BackCluster(clusterID, server.Backing)
	conform(t, c)
}
