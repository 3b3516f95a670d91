package eventgrid_test

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/messaging"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/eventgrid/azeventgrid"
	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/fedmoor/fedmoor/internal/sim/eventgrid"
	"github.com/fedmoor/fedmoor/internal/sim/storage"
)

type served http.HandlerFunc

func (s served) Do(r *http.Request) (*http.Response, error) { return s.RoundTrip(r) }

func (s served) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	s(recorder, r)
	resp := recorder.Result()
	resp.Request = r
	return resp, nil
}

// webhook passes the handshake and gives every event to notify.
func webhook(notify http.HandlerFunc) eventgrid.Webhook {
	return eventgrid.Webhook{URL: "https://app.example/hook", Transport: served(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Aeg-Event-Type") == "Notification" {
			notify(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, `{"validationResponse":`+gjson.GetBytes(body, "0.data.validationCode").Raw+`}`)
	})}
}

func event(id string) eventgrid.Event {
	return eventgrid.Event{ID: id, Topic: "/s", Subject: "/s/RG/c", Type: "Write", Time: time.Now(), Data: []byte(`{"op":"Clusters/write"}`)}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// deliver publishes events to one subscription and waits for the end of it.
func deliver(t *testing.T, s eventgrid.Subscription, fate eventgrid.Fate, ids ...string) []eventgrid.Attempt {
	t.Helper()
	topic := eventgrid.NewTopic()
	defer topic.Close()
	topic.SetFate(fate)
	err := topic.Subscribe(t.Context(), s)
	for _, id := range ids {
		err = errors.Join(err, topic.Publish(event(id)))
	}
	if err := errors.Join(err, topic.Wait(t.Context())); err != nil {
		t.Fatal(err)
	}
	return topic.Attempts()
}

func TestAFilterPassesOnlyWhatItNames(t *testing.T) {
	advanced := func(operator, value string) eventgrid.Filter {
		return eventgrid.Filter{AdvancedFilters: []eventgrid.AdvancedFilter{{OperatorType: operator, Key: "data.op", Values: []string{"other", value}}}}
	}
	for want, filters := range [][]eventgrid.Filter{
		0: {
			{IncludedEventTypes: []string{"Delete"}}, {SubjectBeginsWith: "/s/rg", IsSubjectCaseSensitive: true}, {SubjectEndsWith: "/d"},
			advanced("StringIn", "clusters"), advanced("StringNotContains", "write"),
		},
		1: {
			{}, {IncludedEventTypes: []string{"Delete", "Write"}}, {SubjectBeginsWith: "/s/rg", SubjectEndsWith: "/C"},
			advanced("StringIn", "clusters/WRITE"), advanced("StringNotEndsWith", "delete"),
		},
	} {
		for _, filter := range filters {
			s := eventgrid.Subscription{Filter: filter, Destination: webhook(func(http.ResponseWriter, *http.Request) {})}
			if got := len(deliver(t, s, nil, "e")); got != want {
				t.Errorf("%+v passed %d events, want %d", filter, got, want)
			}
		}
	}
}

func TestAQueueGetsOneObjectInBase64(t *testing.T) {
	for schema, want := range map[eventgrid.Schema]string{
		eventgrid.EventGridSchema:   `{"id":"e","topic":"/s","subject":"/s/RG/c","eventType":"Write","eventTime":"2000-01-01T00:00:00Z","dataVersion":"","data":{"op":"Clusters/write"},"metadataVersion":"1"}`,
		eventgrid.CloudEventsSchema: `{"specversion":"1.0","id":"e","source":"/s","subject":"/s/RG/c","type":"Write","time":"2000-01-01T00:00:00Z","data":{"op":"Clusters/write"}}`,
	} {
		synctest.Test(t, func(t *testing.T) {
			account := storage.New(storage.Options{})
			deliver(t, eventgrid.Subscription{Schema: schema, Destination: eventgrid.Queue{Name: "work", Account: account.Queues()}}, nil, "e")
			equal(t, account.Messages("work")[0].Text, base64.StdEncoding.EncodeToString([]byte(want)))
		})
	}
}

func TestAFailingWebhookIsRetriedAndThenDeadLettered(t *testing.T) {
	answer := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
	}
	for name, c := range map[string]struct {
		notify       http.HandlerFunc
		maxAttempts  int
		gaps, letter string
	}{
		"for a day":                        {answer(500), 0, "10s 30s 1m0s 5m0s 10m0s 30m0s 1h0m0s 3h0m0s 6h0m0s 12h0m0s", `["TimeToLiveExceeded",11,"InternalServerError"]`},
		"no sooner than the status allows": {answer(503), 3, "30s 30s", `["MaxDeliveryAttemptsExceeded",3,"ServiceUnavailable"]`},
		"never after a 400":                {answer(400), 0, "", `["UndeliverableDueToClientError",1,"BadRequest"]`},
		"when it takes over 30 seconds": {
			func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, 2, "40s", `["MaxDeliveryAttemptsExceeded",2,"TimedOut"]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var letter string
				attempts := deliver(t, eventgrid.Subscription{
					Destination: webhook(c.notify), MaxAttempts: c.maxAttempts,
					DeadLetter: func(_ string, data []byte) { letter = string(data) },
				}, nil, "e")
				var gaps []string
				for i, a := range attempts[1:] {
					gaps = append(gaps, a.Time.Sub(attempts[i].Time).String())
				}
				equal(t, strings.Join(gaps, " "), c.gaps)
				equal(t, gjson.Get(letter, "0.[deadLetterReason,deliveryAttempts,lastDeliveryOutcome]").Raw, c.letter)
			})
		})
	}
}

func TestFateLosesDoublesAndReordersEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fates := map[string][]time.Duration{"late": {time.Hour}, "doubled": {0, time.Minute}}
		s := eventgrid.Subscription{Destination: webhook(func(http.ResponseWriter, *http.Request) {})}
		var arrived []string
		for _, a := range deliver(t, s, func(e eventgrid.Event) []time.Duration { return fates[e.ID] }, "late", "lost", "doubled") {
			arrived = append(arrived, a.EventID)
		}
		equal(t, arrived, []string{"doubled", "doubled", "late"})
	})
}

func TestAWebhookThatIgnoresTheHandshakeIsRefused(t *testing.T) {
	topic := eventgrid.NewTopic()
	defer topic.Close()
	mute := eventgrid.Webhook{URL: "https://app.example", Transport: served(func(http.ResponseWriter, *http.Request) {})}
	for _, schema := range []eventgrid.Schema{eventgrid.EventGridSchema, eventgrid.CloudEventsSchema} {
		err := topic.Subscribe(t.Context(), eventgrid.Subscription{Schema: schema, Destination: mute})
		if err == nil || !strings.Contains(err.Error(), "handshake") {
			t.Errorf("schema %d: got %v", schema, err)
		}
	}
}

type token string

func (t token) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(t), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestACustomTopicKeepsWhatAnAuthorizedClientPublishes(t *testing.T) {
	topic := &eventgrid.CustomTopic{Authorize: func(r *http.Request) error {
		return map[string]error{"Bearer bad": errors.New("no")}[r.Header.Get("Authorization")]
	}}
	for _, credential := range []token{"bad", "good"} {
		client, clientErr := azeventgrid.NewClient("https://topic.example/api/events", credential,
			&azeventgrid.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: served(topic.ServeHTTP)}})
		e, eventErr := messaging.NewCloudEvent("/fedmoor", "ready", map[string]token{"by": credential}, nil)
		if err := errors.Join(clientErr, eventErr); err != nil {
			t.Fatal(err)
		}
		_, err := client.PublishCloudEvents(t.Context(), []messaging.CloudEvent{e}, nil)
		equal(t, err == nil, credential == "good")
	}
	events := topic.Events()
	equal(t, []any{len(events), events[0].Type, string(events[0].Data)}, []any{1, "ready", `{"by":"good"}`})
}
