package host

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// config is host.json.
type config struct {
	Version         string
	FunctionTimeout timeSpan
	CustomHandler   struct {
		Description struct {
			DefaultExecutablePath string
			Arguments             []string
		}
		EnableForwardingHTTPRequest bool
		EnableProxyingHTTPRequest   bool
	}
	Extensions struct {
		HTTP   struct{ RoutePrefix string }
		Queues queueConfig
	}
}

type queueConfig struct {
	MessageEncoding   string
	VisibilityTimeout timeSpan
	MaxDequeueCount   int
	BatchSize         int
	NewBatchThreshold *int
}

func (q queueConfig) threshold() int {
	if q.NewBatchThreshold != nil {
		return *q.NewBatchThreshold
	}
	return q.BatchSize / 2 * runtime.NumCPU()
}

func readConfig(files fs.FS, settings map[string]string) (config, error) {
	c := config{FunctionTimeout: timeSpan(30 * time.Minute)}
	c.Extensions.HTTP.RoutePrefix = "api"
	c.Extensions.Queues = queueConfig{MessageEncoding: "base64", MaxDequeueCount: 5, BatchSize: 16}

	data, err := fs.ReadFile(files, "host.json")
	if err != nil {
		return c, err
	}
	if data, err = override(data, settings); err != nil {
		return c, err
	}
	if err := cmp.Or(json.Unmarshal(data, &c), c.check()); err != nil {
		return c, fmt.Errorf("host.json: %w", err)
	}
	return c, nil
}

// override applies settings such as AzureFunctionsJobHost__extensions__queues__batchSize.
func override(data []byte, settings map[string]string) (_ []byte, err error) {
	for name, value := range settings {
		path, ok := strings.CutPrefix(name, "AzureFunctionsJobHost__")
		if !ok {
			continue
		}
		if path = strings.ReplaceAll(path, "__", "."); gjson.Valid(value) {
			data, err = sjson.SetRawBytes(data, path, []byte(value))
		} else {
			data, err = sjson.SetBytes(data, path, value)
		}
		if err != nil {
			return nil, fmt.Errorf("setting %s: %w", name, err)
		}
	}
	return data, nil
}

func (c *config) check() error {
	switch q := c.Extensions.Queues; {
	case c.Version != "2.0":
		return errors.New(`version must be "2.0"`)
	case c.CustomHandler.Description.DefaultExecutablePath == "":
		return errors.New("customHandler.description.defaultExecutablePath is missing")
	case c.CustomHandler.EnableForwardingHTTPRequest || c.CustomHandler.EnableProxyingHTTPRequest:
		return errors.New("forwarding and proxying of HTTP requests are not simulated")
	case c.FunctionTimeout <= 0:
		return errors.New("functionTimeout must be more than zero")
	case q.BatchSize < 1 || q.BatchSize > 32:
		return fmt.Errorf("extensions.queues.batchSize is %d; want 1 to 32", q.BatchSize)
	case q.MaxDequeueCount < 1 || q.threshold() < 0:
		return errors.New("extensions.queues needs a maxDequeueCount from 1 and a newBatchThreshold from 0")
	case !strings.EqualFold(q.MessageEncoding, "base64") && !strings.EqualFold(q.MessageEncoding, "none"):
		return fmt.Errorf("extensions.queues.messageEncoding is %q; want base64 or none", q.MessageEncoding)
	}
	return nil
}

// timeSpan is a duration in .NET's notation.
type timeSpan time.Duration

var timeSpanSyntax = regexp.MustCompile(`^(?:(\d{1,4})\.)?(\d\d?):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)

func (t *timeSpan) UnmarshalText(text []byte) error {
	m := timeSpanSyntax.FindStringSubmatch(string(text))
	if m == nil {
		return fmt.Errorf("%q is not a time span such as 00:10:00", text)
	}
	days, _ := strconv.Atoi(m[1]) // zero when left out
	d, err := time.ParseDuration(m[2] + "h" + m[3] + "m" + m[4] + "s")
	*t = timeSpan(time.Duration(days)*24*time.Hour + d)
	return err
}
