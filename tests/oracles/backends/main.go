// backends DIRECTORY takes pushes with the backends' own code: OTLP with the OpenTelemetry
// collector's receiver, on port 4318, and the Push API with Pyroscope's published handler, on 4040.
// It appends what they decode to files in that directory, as tests/lib/receiver.py does.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var kinds = map[string]string{"cpu": "cpu", "samples": "cpu", "off_cpu": "waits", "inuse_space": "memory"}

func appendTo(name, text string) {
	file, err := os.OpenFile(filepath.Join(os.Args[1], name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		log.Fatal(err)
	}
}

// addStack takes the frames innermost first. Waits are in microseconds in folded text.
func addStack(sampleType, group string, frames []string, value int64) {
	kind, isKnown := kinds[sampleType]
	if !isKnown {
		kind = "events"
	}
	if kind == "waits" {
		value /= 1000
	}
	frames = append(frames, group)
	slices.Reverse(frames)
	appendTo(kind, fmt.Sprintf("%s %d\n", strings.Join(frames, ";"), value))
}

// groupOf joins the labels that are there, or else gives the first of `others` that is.
func groupOf(label func(string) string, parts []string, others ...string) string {
	var found []string
	for _, key := range parts {
		if label(key) != "" {
			found = append(found, label(key))
		}
	}
	for _, key := range others {
		if len(found) == 0 && label(key) != "" {
			found = append(found, label(key))
		}
	}
	return strings.Join(found, "/")
}

func main() {
	if err := startCollector(context.Background(), "127.0.0.1:4318"); err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:4040", pyroscopeHandler()))
}
