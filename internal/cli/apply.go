package cli

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/fedmoor/fedmoor/internal/fleet"
	"github.com/fedmoor/fedmoor/internal/reconcile"
	"github.com/fedmoor/fedmoor/internal/record"
	"github.com/fedmoor/fedmoor/internal/report"
	"github.com/fedmoor/fedmoor/internal/resource"
)

// writing is the flags of a command that writes.
type writing struct {
	request reconcile.Request
	yes     bool
	timeout time.Duration
}

func (c *cli) writingFlags(cmd *cobra.Command, w *writing) {
	cmd.Flags().BoolVarP(&w.yes, "yes", "y", false, "do not ask first")
	cmd.Flags().DurationVar(&w.timeout, "timeout", time.Hour, "how long to wait for Azure; 0 makes one pass and does not wait")
	c.urlFlag(cmd)
	c.formats(cmd, "table", "json", "markdown")
}

func (c *cli) apply() *cobra.Command {
	var w writing
	cmd := &cobra.Command{
		Use:   "apply [CLUSTER...]",
		Short: "Bring clusters in line with the policy",
		Long: "Show the plan, ask, then make the changes and wait until Azure has finished them.\n" +
			"Exits 0 when every cluster is ready, else 1. It is safe to interrupt, and to run beside the function app.",
		Example: `  fedmoor apply
  fedmoor apply payments --yes --timeout 20m
  fedmoor apply payments --prune    # once it is excluded: take away all that it was given`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.write(cmd.Context(), w, args) },
	}
	cmd.Flags().BoolVar(&w.request.Prune, "prune", false, pruneUsage)
	c.writingFlags(cmd, &w)
	return cmd
}

func (c *cli) rotate() *cobra.Command {
	w := writing{request: reconcile.Request{OnlyCredentials: true}}
	cmd := &cobra.Command{
		Use:   "rotate [CLUSTER...]",
		Short: "Renew the stored credentials now",
		Long: "Mint new tokens, and read user and admin kubeconfigs again.\n" +
			"A credential that changed is rotated: it gets a new version. One that did not is only refreshed: it gets a later expiry.\n" +
			"Exits 0 when all were renewed, else 1.",
		Example: `  fedmoor rotate
  fedmoor rotate payments --revoke-now    # after a leak`,
		RunE: func(cmd *cobra.Command, args []string) error {
			w.request.Rotate = time.Now().UTC()
			return c.write(cmd.Context(), w, args)
		},
	}
	cmd.Flags().BoolVar(&w.request.RevokeNow, "revoke-now", false, "revoke the old tokens at once, with no overlap")
	c.writingFlags(cmd, &w)
	return cmd
}

func (c *cli) write(ctx context.Context, w writing, clusters []string) error {
	if c.url.IsSet() {
		return c.writeThroughApp(ctx, w, clusters)
	}
	s, err := c.open(ctx, clusters)
	if err != nil {
		return err
	}
	var plans report.Collector
	var result fleet.Result
	var jobs []fleet.Job
	var early sync.WaitGroup
	var wrote bool
	defer early.Wait()
	switch {
	case w.yes && len(s.named) == 1: // nobody will read a preview, and a pass begins with the same reads
		req := w.request
		req.Cluster, req.Since, req.Named = s.named[0], s.began, req.Prune
		jobs = []fleet.Job{{Request: req, Record: record.New(req.Cluster)}}
	case w.yes:
		result, jobs = c.survey(ctx, s, w.request, &plans, func(ready []fleet.Job) {
			wrote = true
			early.Go(func() { c.converge(ctx, s, ready, w.timeout, &plans) })
		})
	default:
		result, jobs = c.survey(ctx, s, w.request, &plans, nil)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(jobs) > 0 && !w.yes {
		if err := c.ask(ctx, plans.Run(s.Policy.Hash, result), len(jobs)); err != nil {
			return err
		}
	}

	c.converge(ctx, s, jobs, w.timeout, &plans)
	if early.Wait(); wrote || len(jobs) > 0 {
		result.Identities = nil // the counts are from before
	}
	return c.showResult(plans.Run(s.Policy.Hash, result), len(s.named) > 0 && !w.request.Prune)
}

// ask shows the plan beside the question, and keeps it out of output that a program will read.
func (c *cli) ask(ctx context.Context, run *report.Run, clusters int) error {
	out, style := c.Stdout, c.style()
	if c.output != "table" {
		out, style = c.Stderr, false
	}
	if err := run.Text(out, report.Options{Style: style}); err != nil {
		return err
	}
	return c.confirm(ctx, fmt.Sprintf("Make these changes to %s?", report.Count(clusters, "cluster", "clusters")))
}

// showResult fails for a cluster that was asked for by name and left alone, if mustBeReady.
func (c *cli) showResult(run *report.Run, mustBeReady bool) error {
	if err := c.show(run, report.Options{Applied: true}); err != nil {
		return err
	}
	if run.Failed() || run.Unfinished() || mustBeReady && run.Totals.Clusters[record.Skipped] > 0 {
		return exit(exitFailed)
	}
	return nil
}

func (c *cli) converge(ctx context.Context, s *session, jobs []fleet.Job, timeout time.Duration, plans *report.Collector) {
	watch := c.watch(len(jobs))
	defer watch.stop()
	fleet.Converge(ctx, s.Reconciler, jobs, time.Now().Add(timeout), func(plan *reconcile.Plan, last bool) {
		watch.note(plans.Add(plan), last, plan.Unfinished() && ctx.Err() == nil && timeout > 0)
	})
}

// watch tells of clusters as they are worked on, here or in the app.
type watch struct {
	*progress
	total int

	mu       sync.Mutex
	finished int
	waiting  map[resource.ID]string
}

func (c *cli) watch(clusters int) *watch {
	return &watch{progress: c.progress("working on " + report.Count(clusters, "cluster", "clusters")), total: clusters, waiting: map[resource.ID]string{}}
}

// note takes a cluster's latest pass. If it is the last, late says that time ran out.
func (w *watch) note(cluster report.Cluster, last, late bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case last:
		if w.finished++; late {
			w.say("%s: gave up waiting; run the command again, or raise --timeout", cluster.ID.Short())
		} else if w.waiting[cluster.ID] != "" || w.total > 1 {
			w.say("%s: %s", cluster.ID.Short(), cluster.State)
		}
	case w.waiting[cluster.ID] != cluster.Reason:
		w.waiting[cluster.ID] = cluster.Reason
		w.say("%s: %s", cluster.ID.Short(), cluster.Message)
	}
	w.set("%d of %s finished", w.finished, report.Count(w.total, "cluster", "clusters"))
}
