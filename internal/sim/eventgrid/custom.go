package eventgrid

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"sync"
)

const maxEvent = 1 << 20

// CustomTopic is the endpoint of a topic whose input schema is CloudEvents.
// It keeps what is published to it.
type CustomTopic struct {
	// Authorize judges a request's bearer token.
	Authorize func(*http.Request) error
	// OnPublish, if set, is told of each event.
	OnPublish func(CloudEvent)

	mu     sync.Mutex
	events []CloudEvent
}

// Events returns what has been published so far.
func (t *CustomTopic) Events() []CloudEvent {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.events)
}

func (t *CustomTopic) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost || r.URL.Path != "/api/events" {
		refuse(w, http.StatusNotFound, "NotFound", errors.New("events are published with POST /api/events"))
		return
	}
	if err := t.Authorize(r); err != nil {
		refuse(w, http.StatusUnauthorized, "Unauthorized", err)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxEvent))
	if err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, "RequestEntityTooLarge", err)
		return
	}
	events, err := decodeCloudEvents(r.Header.Get("Content-Type"), body)
	if err != nil {
		refuse(w, http.StatusBadRequest, "BadRequest", err)
		return
	}
	t.mu.Lock()
	t.events = append(t.events, events...)
	t.mu.Unlock()
	if t.OnPublish != nil {
		for _, e := range events {
			t.OnPublish(e)
		}
	}
}

func decodeCloudEvents(contentType string, body []byte) ([]CloudEvent, error) {
	switch mediaType, _, _ := mime.ParseMediaType(contentType); mediaType {
	case "application/cloudevents+json":
		body = array(body)
	case "application/cloudevents-batch+json":
	default:
		return nil, fmt.Errorf("this topic takes CloudEvents, not %q", contentType)
	}
	var events []CloudEvent
	if err := json.Unmarshal(body, &events); err != nil {
		return nil, err
	}
	if len(events) == 0 {
		return nil, errors.New("the batch is empty")
	}
	for i, e := range events {
		if e.SpecVersion != "1.0" || e.ID == "" || e.Source == "" || e.Type == "" {
			return nil, fmt.Errorf("event %d needs specversion 1.0, an id, a source and a type", i)
		}
	}
	return events, nil
}

func refuse(w http.ResponseWriter, status int, code string, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]map[string]string{"error": {"code": code, "message": err.Error()}})
}
