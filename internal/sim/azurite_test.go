//go:build e2e

package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fedmoor/fedmoor/internal/sim"
	"github.com/fedmoor/fedmoor/internal/sim/cloud"
)

func TestAnAppsWorkCanGoThroughAzurite(t *testing.T) {
	w := sim.New(cloud.Options{CreateTime: time.Millisecond})
	defer w.Close()
	check(t, w.Deploy(t.Context(), sim.App{Handler: relay, Storage: sim.Azurite, NoTimers: true}))
	check(t, w.Cloud.CreateCluster(blue, cloud.ClusterSpec{}))
	check(t, w.Settle(t.Context()))
	equal(t, slices.Sorted(slices.Values(functions(w))), []string{"ClusterEvent succeeded", "Reconcile succeeded"})
	equal(t, w.Host.Settings()["AzureWebJobsStorage"], w.Azurite.ConnectionString())
}
