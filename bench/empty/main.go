//go:build bench

// Command empty is the least that a custom handler in Go can be: the yardstick for a cold start.
package main

import (
	"log"
	"net/http"
	"os"
)

func main() {
	nothing := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("FUNCTIONS_CUSTOMHANDLER_PORT"), nothing))
}
