package scenario_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fedmoor/fedmoor/internal/reconcile"
	"github.com/fedmoor/fedmoor/internal/record"
	"github.com/fedmoor/fedmoor/internal/sim/cloud"
	"github.com/fedmoor/fedmoor/internal/sim/eventgrid"
	"github.com/fedmoor/fedmoor/internal/simtest"
	"github.com/fedmoor/fedmoor/internal/store"
)

// holds checks the number of FICs, role assignments and live secrets.
func (w world) holds(fics, grants, secrets int) {
	w.T.Helper()
	equal(w, []int{len(w.Cloud.FICs(api)), len(w.Cloud.RoleAssignments(apps)), w.liveSecrets()}, []int{fics, grants, secrets})
}

func TestADeletedClusterLosesAllThatItWasGiven(t *testing.T) {
	run(t, everything, func(w world) {
		w.deploy()
		a, b := w.create("a", withIssuer), w.create("b", withIssuer)
		w.Must(w.Cloud.DeleteCluster(a.ID))
		w.Settle()
		w.holds(1, 1, 2)
		w.trusts(api, b)
		equal(w, w.secret("a", "kubeconfig").Deleted, true)
		rec := w.Record(a.ID)
		equal(w, []any{rec.State, len(rec.Owned)}, []any{record.Deleted, 0})

		// Its record costs no more reads, and goes after a week.
		w.Cloud.ResetLog()
		w.Fire("Sweep")
		equal(w, []int{len(w.requests("GET", a.ID)), len(w.Record(a.ID).History)}, []int{0, len(rec.History)})
		time.Sleep(8 * day)
		w.Fire("Sweep")
		equal(w, w.Record(a.ID).Revision, "")
	})
}

func TestAClusterThatSimplyDiedIsFoundByItsMarks(t *testing.T) {
	for name, clean := range map[string]func(world){
		"by the sweep":       func(w world) { w.deploy(); w.Fire("Sweep") },
		"by apply":           func(w world) { w.apply() },
		"by apply with name": func(w world) { w.apply("a") },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, everything, func(w world) {
				w.add("a", withIssuer)
				w.apply()
				w.Cloud.RemoveGroup(cloud.GroupID("prod"))
				w.stepIs(w.Report(2, "plan"), "trust", reconcile.Planned, reconcile.ClusterGone)
				clean(w)
				w.holds(0, 0, 0)
			})
		})
	}
}

func TestU4ARebuiltClusterGetsNewTrustAndALateDeleteEventDoesNoHarm(t *testing.T) {
	run(t, everything, func(w world) {
		w.deploy()
		w.fill(api, 19) // so the old trust has to make room for the new
		theirs := w.issuers(api)
		old := w.create("a", withIssuer)
		w.Events.SetFate(func(e eventgrid.Event) []time.Duration {
			return []time.Duration{map[bool]time.Duration{true: 3 * time.Hour}[e.Type == cloud.ResourceDeleteSuccess]}
		})
		w.Must(w.Cloud.DeleteCluster(old.ID))
		w.Cloud.Finish(old.ID)
		w.Must(w.Cloud.CreateCluster(old.ID, withIssuer))
		time.Sleep(time.Hour)
		w.onboarded("a")
		equal(w, w.issuers(api), append(theirs, w.cluster("a").Issuer))
		w.holds(20, 1, 2)
		equal(w, w.refusedWrites(), 0)
		w.NoWrites(w.Settle)
	})
}

func TestARebuiltClusterGoesBackToItsIdentityInThePool(t *testing.T) {
	run(t, rule(pool("p1"), credentials), func(w world) {
		w.addMany(8, withIssuer)
		w.apply()
		w.SetPolicy(rule(pool("p2", "p3", "p1"), credentials))
		rebuilt := w.addMany(8, withIssuer)
		w.apply()
		w.trusts(simtest.Identity("p1"), rebuilt...)
	})
}

func TestAClusterRebuiltWithoutAnIssuerLosesTheOldTrust(t *testing.T) {
	run(t, rule(trust, credentials), func(w world) {
		w.add("a", withIssuer)
		w.apply()
		c := w.add("a", cloud.ClusterSpec{})
		w.CLI(1, "apply", "--yes")
		w.trusts(api)
		w.Says(w.secret("a", "kubeconfig").Value, c.FQDN)
	})
}

func TestNothingButADirectReadProvesAClusterGone(t *testing.T) {
	for name, fault := range map[string]cloud.Fault{
		"403": cloud.Forbid(), "no subscription": cloud.Fail(404, "SubscriptionNotFound"), "time-out": cloud.Hang(),
		"500": cloud.Fail(500, "InternalServerError"), "a proxy's 404": cloud.Answer(404, "Not Found"), "an empty answer": cloud.Answer(200, "{}"), "short list alone": nil,
	} {
		t.Run(name, func(t *testing.T) {
			run(t, everything+"cleanup: {unwanted: delete}\n", func(w world) {
				w.deploy()
				c := w.create("a", withIssuer)
				w.Cloud.Inject(cloud.Match{Suffix: "/managedClusters"}, cloud.ShortList(0))
				code := 0
				if fault != nil {
					code = 1
					w.Cloud.Inject(cloud.Match{Suffix: "/managedClusters/a"}, fault)
				}
				w.NoWrites(func() {
					w.Fire("Sweep")
					w.CLI(code, "apply", "--yes", "--prune")
					w.CLI(code, "apply", "--yes", "--prune", c.ID)
				})
				equal(w, len(w.Record(c.ID).Owned), 4)
			})
		})
	}
}

func TestOnlyWhatWasSeenBeforeTheProofIsDeleted(t *testing.T) {
	run(t, rule(trust, credentials), func(w world) {
		old := w.add("a", withIssuer)
		w.apply()
		w.Cloud.RemoveCluster(old.ID)
		// Right after one run has read "gone", the cluster comes back and another run onboards it.
		w.Cloud.Inject(cloud.Match{Suffix: "/managedClusters/a", Times: 1}, func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			next.ServeHTTP(rw, r)
			w.add("a", withIssuer)
			w.apply(old.ID)
		})
		w.apply(old.ID)
		w.trusts(api, w.cluster("a"))
		equal(w, []int{w.liveSecrets(), len(w.requests("DELETE", "/secrets/"))}, []int{2, 0})
	})
}

func TestWhatARuleStoppedAskingForWaitsToBePruned(t *testing.T) {
	two := "federation: [{serviceAccount: apps/api, identity: <identity api>}, {serviceAccount: apps/web, identity: <identity web>}]"
	web := simtest.Identity("web")
	t.Run("by the CLI, which has to look for it", func(t *testing.T) {
		run(t, rule(enableAll, two, grant, credentials), func(w world) {
			c := w.add("a", withIssuer)
			w.apply()
			w.SetPolicy(rule(trust, `credentials: [{vault: <vault creds>, type: none}]`))
			w.Says(w.apply(), "no rule asks for it", "--prune")
			w.holds(1, 1, 2)
			w.trusts(web, c)
			w.Says(w.CLI(2, "plan", "--prune"), "delete trust of apps/web", "DISRUPTIVE", "3 to delete")
			w.apply("--prune")
			w.holds(1, 0, 1)
			w.trusts(web)
		})
	})
	t.Run("by the app, which has a record of it", func(t *testing.T) {
		run(t, rule(two), func(w world) {
			w.deploy()
			c := w.create("a", withIssuer)
			w.SetPolicy(rule(trust))
			time.Sleep(time.Minute)
			w.NoWrites(func() { w.Fire("Sweep") })
			equal(w, w.Record(c.ID).State, record.Ready)
			w.SetPolicy(rule(trust) + "cleanup: {unwanted: delete}\n")
			time.Sleep(time.Minute)
			w.Fire("Sweep")
			w.trusts(web)
			w.trusts(api, c)
		})
	})
}

func TestAFrozenClusterGainsNothingAndLosesNothing(t *testing.T) {
	policy := rule(`match: {scopes: [<subscription>], tags: {env: prod}, kubernetesVersion: "<1.35"}`, `require: {kubernetesVersion: "1.33"}`, enableAll, trust, grant, credentials) +
		"exclude: {tags: {fedmoor: skip}}\ncleanup: {unwanted: delete}\n"
	for name, freeze := range map[string]func(*cloud.Cloud, string) error{
		"a tag edit": func(c *cloud.Cloud, id string) error { return c.SetTags(id, map[string]string{"env": "dev"}) },
		"an exclusion": func(c *cloud.Cloud, id string) error {
			return c.SetTags(id, map[string]string{"env": "prod", "fedmoor": "skip"})
		},
		"an upgrade past a rule": func(c *cloud.Cloud, id string) error { return c.Upgrade(id, "1.35") },
		"a failed requirement":   func(c *cloud.Cloud, id string) error { return c.Upgrade(id, "1.34") },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, policy, func(w world) {
				w.deploy()
				c := w.create("a", cloud.ClusterSpec{Tags: map[string]string{"env": "prod"}})
				w.NoWrites(func() {
					w.Must(freeze(w.Cloud, c.ID))
					w.Settle()
					time.Sleep(40 * day)
					w.Fire("Sweep")
					w.Fire("Rotate")
					w.API(202, "POST", "/api/v1/reconcile", `{"all":true,"prune":true}`)
					w.Settle()
					w.Says(w.Exec(context.Background(), "", "apply", "--yes", "--prune").Output(), "frozen")
				})
				w.holds(1, 1, 2)
			})
		})
	}
}

func TestLeavingOneOfTwoRulesCostsAClusterNothing(t *testing.T) {
	policy := rule(`match: {scopes: [<subscription>], kubernetesVersion: "1.33"}`, trust) +
		"  - {name: all, match: {scopes: [<subscription>]}, credentials: [{vault: <vault creds>}]}\ncleanup: {unwanted: delete}\n"
	run(t, policy, func(w world) {
		c := w.add("a", withIssuer)
		w.apply()
		w.Must(w.Cloud.Upgrade(c.ID, "1.34"))
		w.Settle()
		w.stepIs(w.Report(0, "apply", "--yes", "--prune"), "trust", reconcile.Skipped, reconcile.RuleUnmatched)
		w.trusts(api, c)
	})
}

func TestACompromisedClusterIsCutOffForGood(t *testing.T) {
	for name, prune := range map[string]func(world){
		"by the command": func(w world) { w.Says(w.apply("a", "--prune"), "4 deleted", "az aks rotate-certs") },
		"by the route":   func(w world) { w.API(202, "POST", "/api/v1/reconcile", `{"clusters":["a"],"prune":true}`) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, everything, func(w world) {
				w.deploy()
				a, b := w.create("a", withIssuer), w.create("b", withIssuer)
				w.SetPolicy(everything + "exclude: {scopes: [<cluster a>]}\n")
				time.Sleep(time.Minute)
				prune(w)
				w.Settle()
				w.holds(1, 1, 2)
				w.trusts(api, b)
				w.NoWrites(func() {
					w.Must(w.Cloud.SetTags(a.ID, map[string]string{"let-me": "in"}))
					w.Storage.Wipe(store.Container)
					w.Fire("Sweep")
					w.Cloud.RemoveCluster(a.ID)
					w.create("a", withIssuer)
				})
			})
		})
	}
}

func TestACleanUpThatCouldNotLookEverywhereDoesNotPassForComplete(t *testing.T) {
	run(t, everything, func(w world) {
		c := w.add("a", withIssuer)
		w.apply()
		w.Cloud.RemoveCluster(c.ID)
		w.Cloud.SetFirewall(creds, true)
		w.Says(w.CLI(1, "apply", "--yes", c.ID), "left in creds", "VaultFirewall")
		w.holds(0, 0, 2)
	})
}

func TestDeletedClustersCanBeReportedInstead(t *testing.T) {
	run(t, everything+"cleanup: {deletedClusters: report}\n", func(w world) {
		c := w.add("a", withIssuer)
		w.apply()
		w.Cloud.RemoveCluster(c.ID)
		w.NoWrites(func() { w.Says(w.apply(), "cleanup.deletedClusters is report") })
		w.apply("--prune")
		w.holds(0, 0, 0)
	})
}

func TestAFICWithNoKnownClusterIsOnlyReportedWithItsCommand(t *testing.T) {
	run(t, rule(trust), func(w world) {
		gone, named := w.add("lost/a", withIssuer), w.add("prod/b", withIssuer)
		kept := w.add("prod/c", withIssuer)
		w.apply()
		w.Cloud.RemoveCluster(gone.ID)
		w.Cloud.RemoveCluster(named.ID) // its group still has a cluster, which is enough to name it
		out := w.apply("--prune")
		w.trusts(api, gone, kept)
		for _, fic := range w.Cloud.FICs(api) {
			command := "az identity federated-credential delete --subscription " + cloud.Subscription + " --resource-group 'shared' --identity-name api --name " + fic.Name
			equal(w, strings.Contains(out, command), fic.Issuer == gone.Issuer)
		}
		w.deploy()
		w.NoWrites(func() { w.Fire("Sweep") })
		w.Says(w.Log.String(), "fic.stray", "az identity federated-credential delete")

		w.apply(gone.ID)
		w.trusts(api, kept)
	})
}
