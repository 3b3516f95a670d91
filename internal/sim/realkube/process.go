package realkube

import (
	"bytes"
	"fmt"
	"os/exec"
)

type process struct {
	cmd    *exec.Cmd
	output bytes.Buffer // read only after done
	done   chan struct{}
}

func (s *Server) launch(program string, args ...string) error {
	p := &process{cmd: exec.Command(program, args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = s.dir, &p.output, &p.output
	p.cmd.Env = []string{} // no proxy or ETCD_* setting of the caller's applies
	if err := p.cmd.Start(); err != nil {
		return fmt.Errorf("%w; `make e2e` installs it", err)
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // exited reports the outcome
	}()
	s.processes = append(s.processes, p)
	return nil
}

// exited returns an error with the end of the process's output, if it is no longer running.
func (p *process) exited() error {
	select {
	case <-p.done:
		output := p.output.Bytes()
		return fmt.Errorf("%s: %s:\n%s", p.cmd.Path, p.cmd.ProcessState, output[max(0, len(output)-2000):])
	default:
		return nil
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has exited already
	<-p.done
}
