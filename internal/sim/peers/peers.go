// Package peers runs the unmodified az CLI and OpenTofu, found on PATH, against a simulated cloud behind a proxy.
// They sign in as the cloud's operator.
package peers

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/fedmoor/fedmoor/internal/sim/proxy"
)

// A Program is a peer with its own home directory and environment.
type Program struct {
	path, dir string
	env       []string
}

// newProgram inherits only PATH, so the user's own logins and settings are out of reach,
// and sends plain HTTP through the proxy too, so nothing can leave the machine.
func newProgram(name string, p *proxy.Proxy, dir string, env ...string) (Program, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return Program{}, fmt.Errorf("%w; `make e2e` installs it", err)
	}
	// The function's identity endpoint is not for peers.
	network := slices.DeleteFunc(p.Env(), func(setting string) bool {
		return strings.HasPrefix(setting, "IDENTITY_") || strings.HasPrefix(setting, "AZURE_")
	})
	base := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "HTTP_PROXY=" + p.URL, "http_proxy=" + p.URL}
	return Program{path: path, dir: dir, env: slices.Concat(base, network, env)}, nil
}

// Env returns the program's whole environment, for a script that calls it.
func (p Program) Env() []string { return slices.Clone(p.env) }

// Command returns a command that has not been started, for a caller that measures it.
func (p Program) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.path, args...)
	cmd.Dir, cmd.Env = p.dir, p.Env()
	// An interrupt lets OpenTofu stop its provider, which a kill would leave running.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// Run returns the program's standard output. An error holds its standard error.
func (p Program) Run(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := p.Command(ctx, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), err
}
