package host

import (
	"io"
	"strings"
	"sync"
)

// consoleLimit bounds the memory of a host that runs for days.
const consoleLimit = 8 << 20

type stream int

const (
	stdout stream = iota
	stderr
)

// A console keeps what an instance's processes print.
type console struct {
	mu      sync.Mutex
	streams [2][]byte
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// writer records a stream, and copies it to echo unless that is nil.
func (c *console) writer(s stream, echo io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.streams[s] = append(c.streams[s], p...); len(c.streams[s]) > consoleLimit {
			c.streams[s] = c.streams[s][consoleLimit/2:]
		}
		if echo != nil {
			_, _ = echo.Write(p) // a closed terminal must not break the handler's pipe
		}
		return len(p), nil
	})
}

func (c *console) text(s stream) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.streams[s])
}

// lastErrors is the tail of a crash report: the last three lines of stderr.
func (c *console) lastErrors() string {
	text := strings.TrimSpace(c.text(stderr))
	if text == "" {
		return ""
	}
	lines := strings.Split(text, "\n")
	return ": " + strings.Join(lines[max(0, len(lines)-3):], "; ")
}
