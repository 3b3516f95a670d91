package host_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fedmoor/fedmoor/internal/sim/host"
)

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func (a *app) send(text string) {
	check(a.t, a.account.Queues().Send(a.t.Context(), "work", b64(text)))
}

func (a *app) queued(queue string) (texts []string) {
	for _, m := range a.account.Messages(queue) {
		text, err := base64.StdEncoding.DecodeString(m.Text)
		check(a.t, err)
		texts = append(texts, string(text))
	}
	return texts
}

func TestAMessageIsEncodedTwiceAndMergedIntoTheMetadata(t *testing.T) {
	run(t, host.Options{}, answer("{}"), func(a *app) {
		a.send(`{"id":"mine","n":1,"list":[1],"myTrigger":"x"}`)
		equal(a.t, a.history(), "00:00 succeeded")
		e := a.envelopes[0]
		equal(a.t, e.Get("Data.in").Str, `"{\"id\":\"mine\",\"n\":1,\"list\":[1],\"myTrigger\":\"x\"}"`)
		equal(a.t, e.Get("Metadata.[Id,n,DequeueCount,NextVisibleTime,sys.MethodName,id,list,myTrigger]").Raw,
			`["\"mine\"","1","1","2000-01-01T00:10:00+00:00","Work"]`)
	})
}

func TestAFailingMessageIsRetriedAndThenPoisoned(t *testing.T) {
	const failed, hung = "00:00 failed, 00:01 failed, 00:02 failed", "00:00 timed out, 00:21 timed out, 00:42 timed out"
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"an error status":    {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) }, failed},
		"no content type":    {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }, failed},
		"logs not as text":   {answer(`{"Logs":[{}]}`), failed},
		"an empty answer":    {answer(""), hung},
		"a null answer":      {answer("null"), hung},
		"an answer too late": {after(time.Hour, answer("{}")), hung},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, host.Options{}, c.handler, func(a *app) {
				a.send("x")
				equal(a.t, a.history(), c.want)
				equal(a.t, a.queued("work-poison"), []string{"x"})
			})
		})
	}
}

func TestAMessageThatIsNotBase64NeverReachesTheHandler(t *testing.T) {
	run(t, host.Options{}, answer("{}"), func(a *app) {
		check(a.t, a.account.Queues().Send(a.t.Context(), "work", "{}"))
		equal(a.t, a.history(), "")
		equal(a.t, len(a.account.Messages("work-poison")), 1)
	})
}

func TestALongInvocationKeepsItsMessageHidden(t *testing.T) {
	run(t, host.Options{Instances: 2}, after(19*time.Minute, answer("{}")), func(a *app) {
		a.send("x")
		equal(a.t, a.history(), "00:00 succeeded")
	})
}

func TestATimeOutTakesTheOtherInvocationsWithIt(t *testing.T) {
	opts := host.Options{Settings: map[string]string{"AzureFunctionsJobHost__extensions__queues__maxDequeueCount": "1"}}
	run(t, opts, after(time.Hour, answer("{}")), func(a *app) {
		a.send("first")
		time.Sleep(19 * time.Minute)
		a.send("second")
		a.history()
		got := map[host.Outcome]time.Duration{}
		for _, inv := range a.Invocations() {
			got[inv.Outcome] = inv.Duration
		}
		equal(a.t, got, map[host.Outcome]time.Duration{host.TimedOut: 20 * time.Minute, host.Failed: time.Minute})
	})
}

func TestAMessageReturnsSoonAfterAKillButLateAfterACrash(t *testing.T) {
	for want, end := range map[string]func(*host.Instance){
		"00:00 failed, 00:01 succeeded": (*host.Instance).Kill,
		"00:00 lost, 00:10 succeeded":   (*host.Instance).Crash,
	} {
		run(t, host.Options{}, after(time.Second, answer("{}")), func(a *app) {
			a.send("x")
			synctest.Wait()
			end(a.Instances()[0])
			equal(a.t, a.history(), want)
			equal(a.t, a.starts, 2)
		})
	}
}

func TestAnInstanceRunsAtMostABatchPlusTheThreshold(t *testing.T) {
	run(t, host.Options{}, after(time.Minute, answer("{}")), func(a *app) {
		for range 20 {
			a.send("x")
		}
		synctest.Wait()
		if running := len(a.envelopes); running < 3 || running > 4+2 {
			a.t.Errorf("%d invocations run at once", running)
		}
		a.history()
		equal(a.t, len(a.envelopes), 20)
	})
}
