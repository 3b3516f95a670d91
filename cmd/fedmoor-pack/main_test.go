package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnyBinaryMakesAFolderButNotAZip(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("file", []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	pack := func(args ...string) error {
		cmd := command()
		cmd.SetArgs(append(args, "--binary", "file", "--policy", "file"))
		return cmd.Execute()
	}
	if err := pack("--zip", "dist/app.zip"); err == nil || !strings.Contains(err.Error(), "file: the binary is not a Linux executable") {
		t.Errorf("got %v", err)
	}
	if err := pack("--dir", "dist/app"); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{"app.zip": false, "app/Api/function.json": true, "app/fedmoor.yaml": true} {
		if _, err := os.Stat(filepath.Join("dist", path)); (err == nil) != want {
			t.Errorf("%s: exists is %t, want %t", path, err == nil, want)
		}
	}
}
