//go:build unix

package host_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/fedmoor/fedmoor/internal/sim/host"
	"github.com/fedmoor/fedmoor/internal/sim/storage"
)

// TestMain lets the test binary be the packaged handler too.
func TestMain(m *testing.M) {
	port := os.Getenv("FUNCTIONS_CUSTOMHANDLER_PORT")
	if port == "" {
		os.Exit(m.Run())
	}
	if complaint := os.Getenv("COMPLAINT"); complaint != "" {
		fmt.Fprintln(os.Stderr, complaint)
		os.Exit(1)
	}
	panic(http.ListenAndServe("127.0.0.1:"+port, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if code := gjson.GetBytes(body, "Data.in.Query.exit"); code.Exists() {
			os.Exit(int(code.Int()))
		}
		fmt.Println("served", r.URL.Path)
		answer("{}")(w, r)
	})))
}

func startProcess(t *testing.T, queues host.Queues, complaint string) (*app, error) {
	t.Helper()
	dir := t.TempDir()
	self, err := os.Executable()
	check(t, err)
	check(t, os.CopyFS(dir, files()))
	check(t, os.Symlink(self, filepath.Join(dir, "handler")))
	h, err := host.Start(t.Context(), host.Options{Dir: dir, Queues: queues, Settings: map[string]string{"SCHEDULE": "0 0 0 30 2 *", "COMPLAINT": complaint}})
	if err == nil {
		t.Cleanup(h.Close)
	}
	return &app{Host: h, t: t}, err
}

func TestAKilledProcessIsReplaced(t *testing.T) {
	a, err := startProcess(t, storage.New(storage.Options{}).Queues(), "")
	check(t, err)
	in := a.Instances()[0]
	first := in.PID()
	in.Kill()
	_, err = a.Run(t.Context(), "Tick")
	check(t, err)
	second := in.PID()
	a.Close()
	equal(t, first == second, false)
	equal(t, []bool{syscall.Kill(first, 0) == nil, syscall.Kill(second, 0) == nil}, []bool{false, false})
	equal(t, strings.Contains(in.Stdout(), "served /Tick\n"), true)
}

func TestAProcessThatExitsWithZeroIsNotRestarted(t *testing.T) {
	a, err := startProcess(t, storage.New(storage.Options{}).Queues(), "")
	check(t, err)
	equal(t, a.post("/api/things/1?exit=0&code="+a.Keys().Function, "").Code, http.StatusInternalServerError)
	for range 3 {
		equal(t, a.post("/api/things/1?code="+a.Keys().Function, "").Code, http.StatusInternalServerError)
	}
	if err := a.Instances()[0].Ready(t.Context()); err == nil || !strings.Contains(err.Error(), "does not restart") {
		t.Errorf("got %v", err)
	}
}

func TestAProcessThatCannotStartIsQuoted(t *testing.T) {
	_, err := startProcess(t, storage.New(storage.Options{}).Queues(), "no such flag")
	if err == nil || !strings.Contains(err.Error(), "exit status 1: no such flag") {
		t.Errorf("got %v", err)
	}
}
