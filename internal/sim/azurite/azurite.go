// Package azurite runs Microsoft's Storage emulator for tests that want a
// second opinion on the simulator's storage.
package azurite

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

const (
	account = "devstoreaccount1"
	// key is the emulator's fixed key, which Microsoft publishes.
	key = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="

	startTimeout = time.Minute
)

var listening = regexp.MustCompile(`Azurite (Blob|Queue) service is successfully listening at (http://127\.0\.0\.1:\d+)`)

// Server is a running Azurite. It keeps its data in memory.
type Server struct {
	cmd       *exec.Cmd
	endpoints map[string]string
}

// Start runs the azurite found on PATH, on free loopback ports, and waits
// until it listens. The context bounds only the wait.
func Start(ctx context.Context) (*Server, error) {
	path, err := exec.LookPath("azurite")
	if err != nil {
		return nil, fmt.Errorf("%w; install it with `npm install --global azurite`", err)
	}
	args := []string{"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"}
	for _, service := range []string{"blob", "queue", "table"} {
		args = append(args, "--"+service+"Host", "127.0.0.1", "--"+service+"Port", "0")
	}
	s := &Server{cmd: exec.Command(path, args...), endpoints: map[string]string{}}
	s.cmd.Dir = os.TempDir()
	output, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	s.cmd.Stderr = s.cmd.Stdout
	if err := s.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start azurite: %w", err)
	}

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = s.cmd.Process.Kill() })()
	if err := s.readEndpoints(output); err != nil {
		s.Close()
		return nil, errors.Join(err, ctx.Err())
	}
	go func() { _, _ = io.Copy(io.Discard, output) }()
	return s, nil
}

func (s *Server) readEndpoints(output io.Reader) error {
	var said strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		said.WriteString("\n" + lines.Text())
		if m := listening.FindStringSubmatch(lines.Text()); m != nil {
			s.endpoints[m[1]] = m[2] + "/" + account
		}
		if len(s.endpoints) == 2 {
			return nil
		}
	}
	return fmt.Errorf("azurite ended before it listened:%s", said.String())
}

// ConnectionString reaches the Blob and Queue services.
func (s *Server) ConnectionString() string {
	return fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=%s;AccountKey=%s;BlobEndpoint=%s;QueueEndpoint=%s;",
		account, key, s.endpoints["Blob"], s.endpoints["Queue"])
}

// Close kills the process and waits for it.
func (s *Server) Close() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}
