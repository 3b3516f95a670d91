// Package operate tests the dashboard in Chromium, and the built binary's telemetry against a collector.
package operate
