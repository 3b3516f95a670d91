package reconcile

import (
	"context"
	"time"

	"github.com/fedmoor/fedmoor/internal/azure"
	"github.com/fedmoor/fedmoor/internal/record"
)

const (
	updatesLedger  = "updates"
	cleanupsLedger = "cleanups"
)

// admit counts the cluster against a limit for an hour, which is also twice the longest update on record.
func (p *pass) admit(ctx context.Context, ledger string, limit int) (admitted bool, opens time.Time, err error) {
	err = p.Peers.Tally(ctx, ledger, func(l record.Ledger) bool {
		now := time.Now().UTC()
		admitted, opens = l.Admit(p.req.Cluster, limit, now, now.Add(time.Hour))
		return admitted
	})
	return admitted, opens, err
}

func (p *pass) admitUpdate(ctx context.Context) error {
	limit := p.Policy.Limits.ConcurrentClusterUpdates
	admitted, _, err := p.admit(ctx, updatesLedger, limit)
	if err != nil || admitted {
		return err
	}
	return azure.Later(UpdateLimit, "%d cluster updates are under way, which is limits.concurrentClusterUpdates; this one waits its turn", limit)
}

func (p *pass) releaseUpdate(ctx context.Context) {
	err := p.Peers.Tally(ctx, updatesLedger, func(l record.Ledger) bool {
		_, in := l[p.req.Cluster]
		delete(l, p.req.Cluster)
		return in
	})
	p.rec.Update.Slot = err != nil // then the next pass tries again
}

func (p *pass) admitCleanup(ctx context.Context) error {
	if p.req.CutOff {
		return nil // cutting off a compromised cluster must not wait
	}
	limit := p.Policy.Limits.ClusterCleanupsPerHour
	admitted, opens, err := p.admit(ctx, cleanupsLedger, limit)
	if err != nil || admitted {
		return err
	}
	problem := azure.Later(CleanupLimit, "%d clusters were cleaned up within the hour, which is limits.clusterCleanupsPerHour; this one waits until %s", limit, opens.Format("15:04 MST"))
	problem.RetryAfter = time.Until(opens)
	return problem
}
