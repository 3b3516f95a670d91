package scenario_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fedmoor/fedmoor/internal/reconcile"
	"github.com/fedmoor/fedmoor/internal/record"
	"github.com/fedmoor/fedmoor/internal/resource"
	"github.com/fedmoor/fedmoor/internal/sim"
	"github.com/fedmoor/fedmoor/internal/sim/cloud"
	"github.com/fedmoor/fedmoor/internal/sim/eventgrid"
	"github.com/fedmoor/fedmoor/internal/sim/host"
	"github.com/fedmoor/fedmoor/internal/simtest"
	"github.com/fedmoor/fedmoor/internal/store"
	"github.com/fedmoor/fedmoor/internal/worker"
)

func (w world) invocations(function string) (n int) {
	for _, invocation := range w.Host.Invocations() {
		if invocation.Function == function {
			n++
		}
	}
	return n
}

func TestTheSweepOnboardsExistingClustersAndThenQueuesOnlyThoseThatNeedWork(t *testing.T) {
	run(t, everything, func(w world) {
		clusters := w.addMany(12, withIssuer)
		w.deploy()
		w.Fire("Sweep")
		for _, c := range clusters {
			w.onboarded(c.Name)
		}

		w.Cloud.ResetLog()
		passes := w.invocations("Reconcile")
		w.NoWrites(func() { w.Fire("Sweep") })
		// One list each of clusters, FICs, role assignments and secrets, and the identity.
		equal(w, []int{w.Cloud.Counts(cloud.ARM, cloud.KeyVault).Requests, w.invocations("Reconcile")}, []int{5, passes})

		w.Cloud.RemoveFIC(api, w.Cloud.FICs(api)[3].Name)
		w.Fire("Sweep")
		w.trusts(api, clusters...)
		equal(w, w.invocations("Reconcile"), passes+1)
	})
}

func TestAPolicyChangeReachesExistingClustersAndTheirRecords(t *testing.T) {
	run(t, rule(trust), func(w world) {
		w.Deploy(sim.App{})
		c := w.create("a", withIssuer)
		before := w.Record(c.ID).Policy
		w.SetPolicy(rule(trust, credentials))
		time.Sleep(16 * time.Minute)
		equal(w, w.liveSecrets(), 2)
		equal(w, []bool{w.Record(c.ID).Policy == before, w.Record(c.ID).Policy == w.Report(0, "plan").Policy}, []bool{false, true})
	})
}

func TestASweepTooLongForOneInvocationGoesOnThroughTheQueue(t *testing.T) {
	run(t, rule("match: {scopes: [<subscription>], tags: {env: prod}}", trust), func(w world) {
		clusters := w.addMany(1100, withIssuer)
		w.deploy()
		// With storage this slow, each batch of 64 records takes 20 seconds.
		remove := w.Cloud.Inject(cloud.Match{Path: "/records/"}, func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			time.Sleep(10 * time.Second)
			next.ServeHTTP(rw, r)
		})
		w.Fire("Sweep")
		remove()
		w.Says(w.Log.String(), "the sweep goes on through the queue", `"part":1`)
		equal(w, strings.Count(w.Log.String(), "sweep.finished"), 1)
		for _, c := range clusters {
			equal(w, w.Record(c.ID).State, record.Skipped)
		}
	})
}

func TestWithTheContainerWipedASweepRebuildsTheRecords(t *testing.T) {
	run(t, everything, func(w world) {
		w.deploy()
		c := w.create("a", withIssuer)
		before := w.Record(c.ID)
		w.Storage.Wipe(store.Container)
		w.NoWrites(func() { w.Fire("Sweep") })
		after := w.Record(c.ID)
		equal(w, fmt.Sprint(after.State, after.Owned, after.Trust, after.Credentials, after.AddonIdentity), fmt.Sprint(before.State, before.Owned, before.Trust, before.Credentials, before.AddonIdentity))
	})
}

func TestWorkInMidFlightSurvivesTheContainerBeingWiped(t *testing.T) {
	run(t, everything, func(w world) {
		w.deploy()
		w.Events.SetFate(func(eventgrid.Event) []time.Duration { return nil })
		w.add("a", withIssuer)
		w.API(202, "POST", "/api/v1/reconcile", `{"clusters":["a"]}`)
		time.Sleep(30 * time.Second)
		w.Storage.Wipe(store.Container)
		w.Settle()
		w.onboarded("a")
	})
}

func TestARecordSaysWhereWeWillWriteBeforeWeDo(t *testing.T) {
	run(t, rule(trust), func(w world) {
		w.deploy()
		var owned []record.Object
		w.before(putFIC, func() { owned = w.Record(simtest.Cluster("a")).Owned })
		w.create("a", withIssuer)
		equal(w, len(owned), 1)
		equal(w, owned[0].Name, w.Cloud.FICs(api)[0].Name)
	})
}

func TestHistoryIsBounded(t *testing.T) {
	run(t, rule(trust), func(w world) {
		w.deploy()
		c := w.create("a", withIssuer)
		for range 40 {
			w.API(202, "POST", "/api/v1/rotate", `{"clusters":["`+c.ID+`"]}`)
			w.Settle()
		}
		history := w.Record(c.ID).History
		equal(w, []any{len(history), history[0].Trigger}, []any{30, "api rotate"})
	})
}

func TestDuplicateEventsDoNotMultiplyTheDelayedMessages(t *testing.T) {
	runWith(t, cloud.Options{UpdateTime: 20 * time.Minute, Latency: 10 * time.Millisecond}, everything, func(w world) {
		w.Deploy(sim.App{Instances: 3, NoTimers: true})
		w.Events.SetFate(func(eventgrid.Event) (delays []time.Duration) {
			for i := range 60 {
				delays = append(delays, time.Duration(i/3)*20*time.Second)
			}
			return delays
		})
		w.Must(w.Cloud.CreateCluster(simtest.Cluster("a"), withIssuer))
		time.Sleep(6 * time.Minute)
		for range 60 {
			time.Sleep(9 * time.Second)
			var delayed int
			for _, m := range w.Storage.Messages(store.WorkQueue) {
				if text, _ := base64.StdEncoding.DecodeString(m.Text); strings.Contains(string(text), "followUp") && m.DequeueCount == 0 {
					delayed++
				}
			}
			if delayed > 1 {
				t.Fatalf("%d delayed messages", delayed)
			}
		}
		w.Settle()
		w.onboarded("a")
	})
}

func TestLosingTheLeaseStopsTheWork(t *testing.T) {
	run(t, rule(credentials), func(w world) {
		w.deploy()
		var unblock func()
		w.before(cloud.Match{Method: "POST", Path: "listCluster"}, func() {
			unblock = w.Cloud.Inject(cloud.Match{Path: "/records/"}, cloud.Fail(503, "ServerBusy"))
			time.Sleep(45 * time.Second)
		})
		w.Must(w.Cloud.CreateCluster(simtest.Cluster("a"), withIssuer))
		time.Sleep(305*time.Second + 55*time.Second)
		equal(w, len(w.requests("PUT", "-kubeconfig")), 0)
		w.Says(w.Log.String(), "the lease was lost")
		unblock()
		w.Settle()
		equal(w, w.liveSecrets(), 2)
	})
}

func TestClusterUpdatesAreLimitedAcrossInstancesAndInTheCLI(t *testing.T) {
	for name, converge := range map[string]func(world) string{
		"app": func(w world) string {
			w.Deploy(sim.App{Instances: 3, NoTimers: true})
			w.Fire("Sweep")
			return w.Log.String()
		},
		"CLI": func(w world) string { return w.apply() },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, everything+"limits: {concurrentClusterUpdates: 3}\n", func(w world) {
				clusters := w.addMany(12, withIssuer)
				w.Says(converge(w), "limits.concurrentClusterUpdates")
				puts := w.clusterPuts()
				equal(w, len(puts), 12)
				for i := 3; i < len(puts); i++ {
					if puts[i].Time.Sub(puts[i-3].Time) < 114*time.Second {
						t.Errorf("four updates were under way at %s", puts[i].Time)
					}
				}
				// Trust does not queue behind the limit.
				equal(w, w.requests("PUT", "federatedIdentityCredentials")[11].Time.Before(puts[3].Time), true)
				for _, c := range clusters {
					w.onboarded(c.Name)
				}
			})
		})
	}
}

func TestCleanUpsAreLimitedByTheHour(t *testing.T) {
	run(t, rule(trust, credentials)+"limits: {clusterCleanupsPerHour: 2}\n", func(w world) {
		clusters := w.addMany(8, withIssuer)
		w.apply()
		w.Cloud.RemoveGroup(cloud.GroupID("prod"))
		w.Says(w.CLI(1, "apply", "--yes"), "limits.clusterCleanupsPerHour")
		w.holds(6, 0, 12)
		named := []string{"--prune"} // pruned by name, none waits
		for _, c := range clusters {
			named = append(named, c.ID)
		}
		w.apply(named...)
		w.holds(0, 0, 0)
	})
}

func TestCleanUpsAreLimitedAcrossInstances(t *testing.T) {
	run(t, rule(trust)+"limits: {clusterCleanupsPerHour: 2}\n", func(w world) {
		w.addMany(5, withIssuer)
		w.Deploy(sim.App{Instances: 3})
		w.Fire("Sweep")
		w.Cloud.RemoveGroup(cloud.GroupID("prod"))
		for _, left := range []int{3, 1, 0} {
			time.Sleep(61 * time.Minute)
			equal(w, len(w.Cloud.FICs(api)), left)
		}
		w.Says(w.Log.String(), reconcile.CleanupLimit)
	})
}

func TestThePauseButtonStopsWorkThatIsAlreadyQueued(t *testing.T) {
	run(t, everything, func(w world) {
		gone := w.add("gone", withIssuer)
		w.apply()
		w.Cloud.RemoveCluster(gone.ID)
		c := w.add("a", cloud.ClusterSpec{})
		for _, id := range []string{gone.ID, c.ID} {
			m := store.Message{Cluster: resource.MustParse(id), Trigger: store.ByAPI, Asked: time.Now(), Ask: record.Ask{Prune: true, Named: true, Rotate: time.Now()}}
			w.Must(w.Store().Enqueue(context.Background(), m, 0))
		}
		w.Env["FEDMOOR_MODE"] = "report"
		w.NoWrites(func() {
			w.deploy()
			w.Settle()
			w.Fire("Sweep")
			w.CLI(1, "apply", "--yes", "--prune", gone.ID, c.ID)
		})
		equal(w, []record.State{w.Record(gone.ID).State, w.Record(c.ID).State}, []record.State{record.ReportOnly, record.ReportOnly})
		w.Says(w.API(202, "POST", "/api/v1/reconcile", `{"all":true}`).Body, `"paused":true`)
	})
}

func TestAMisspeltPauseStopsEverything(t *testing.T) {
	run(t, everything, func(w world) {
		w.add("a", withIssuer)
		w.Env["FEDMOOR_MODE"] = "reprot"
		w.NoWrites(func() { w.Says(w.CLI(1, "apply", "--yes"), "FEDMOOR_MODE", "enforce or report") })
	})
}

func TestErrorsAreRetriedWithGrowingJitteredWaitsAndThenLeftToTheSweep(t *testing.T) {
	run(t, rule(addon), func(w world) {
		w.deploy()
		remove := w.Cloud.Inject(putCluster, cloud.Fail(500, "InternalServerError"))
		w.create("a", withIssuer)
		puts := w.clusterPuts()
		equal(w, len(puts), 11)
		var exact int
		for i := 1; i < len(puts); i++ {
			gap, most := puts[i].Time.Sub(puts[i-1].Time), min(8*time.Second<<(i-1), 10*time.Minute)
			if gap > most || gap < most*3/4 {
				t.Errorf("wait %d is %s, want up to a quarter less than %s", i, gap, most)
			} else if gap == most {
				exact++
			}
		}
		equal(w, exact < 8, true)
		remove()
		w.Fire("Sweep")
		equal(w, w.cluster("a").Addon.Enabled, true)
	})
}

func TestAPoisonedMessageIsRecordedAndTheNextSweepTriesAgain(t *testing.T) {
	run(t, everything, func(w world) {
		w.deploy()
		remove := w.Cloud.Inject(cloud.Match{Method: "POST", Path: "/" + store.WorkQueue + "/"}, cloud.Fail(500, "InternalError"))
		w.Cloud.Inject(times(5, putCluster), cloud.Fail(500, "InternalServerError"))
		c := w.create("a", withIssuer)
		equal(w, w.Record(c.ID).Condition(record.Overall).Reason, worker.Poisoned)
		w.Says(w.Log.String(), "work.poisoned")
		var failed []host.Invocation
		for _, invocation := range w.Host.Invocations() {
			if invocation.Outcome != host.Succeeded {
				failed = append(failed, invocation)
			}
		}
		equal(w, []bool{len(failed) == 5, failed[4].Start.Sub(failed[0].Start) >= 4*time.Minute}, []bool{true, true})

		remove()
		w.Fire("Sweep")
		w.onboarded("a")
		equal(w, w.Record(c.ID).State, record.Ready)
	})
}

func TestAFightOverTheClusterStopsAfterThreeRoundsUntilAManualCall(t *testing.T) {
	run(t, everything, func(w world) {
		w.deploy()
		c := w.create("a", withIssuer)
		for range 3 {
			w.Must(w.Cloud.DisableAddon(c.ID))
			w.Settle()
			w.Fire("Sweep")
		}
		equal(w, []any{len(w.clusterPuts()), w.cluster("a").Addon.Enabled}, []any{3, false})
		ready := w.Record(c.ID).Condition(record.Overall)
		equal(w, ready.Reason, reconcile.Reverted)
		w.Says(ready.Message, "key_vault_secrets_provider {", "secret_rotation_enabled  = true", "azureKeyvaultSecretsProvider: {", "POST /api/v1/reconcile")
		w.trusts(api, c)

		w.API(202, "POST", "/api/v1/reconcile", `{"all":true}`)
		w.Settle()
		w.onboarded("a")
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	run(t, rule(trust), func(w world) {
		w.deploy()
		w.Cloud.Inject(times(1, putFIC), cloud.Throttle(10*time.Minute))
		w.trusts(api, w.create("a", withIssuer))
		puts := w.requests("PUT", "federatedIdentityCredentials")
		equal(w, []bool{len(puts) == 2, puts[1].Time.Sub(puts[0].Time) >= 10*time.Minute}, []bool{true, true})
	})
}

func TestASubscriptionThatCannotBeListedHoldsUpNoOther(t *testing.T) {
	const other = "/subscriptions/00000000-0000-4000-8000-00000000beef"
	run(t, rule("match: {scopes: [<subscription>, "+other+"]}", trust), func(w world) {
		c := w.add("a", withIssuer)
		w.Cloud.Inject(cloud.Match{Path: other}, cloud.Forbid())
		w.Says(w.CLI(1, "apply", "--yes"), "not surveyed", other, "managedClusters/read")
		w.trusts(api, c)
		w.Says(w.CLI(1, "plan", "a"), "full id")
	})
}

func TestTheSweepRepeatsWhatAlertsLookFor(t *testing.T) {
	run(t, rule(trust, credentials), func(w world) {
		w.fill(api, 15)
		w.deploy()
		w.create("a", withIssuer)
		w.Cloud.Inject(cloud.Match{Path: "listCluster"}, cloud.Forbid())
		time.Sleep(50 * day)
		w.Fire("Sweep")
		time.Sleep(2 * time.Hour)
		w.Fire("Sweep")
		w.Says(w.Log.String(), `"event":"sweep.finished"`, `"event":"identity.nearlyFull"`, `"event":"credential.nearExpiry"`, `"event":"cluster.notReady","notReadySeconds":7200`)
	})
}
