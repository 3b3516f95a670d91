package host

import (
	"fmt"
	"regexp"
	"strings"
)

// A route is an ASP.NET route template: literal segments, {name}, {name?},
// {*name}, and the constraints alpha, int and guid.
type route struct{ pattern *regexp.Regexp }

var (
	parameter   = regexp.MustCompile(`^\{(\*{0,2})(\w+)(?::(\w+))?(\?)?\}$`)
	constraints = map[string]string{
		"":      `[^/]+`,
		"alpha": `[a-z]+`,
		"int":   `-?\d+`,
		"guid":  `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
	}
)

func parseRoute(template string) (route, error) {
	var expr strings.Builder
	for segment := range strings.SplitSeq(strings.Trim(template, "/"), "/") {
		switch m := parameter.FindStringSubmatch(segment); {
		case !strings.ContainsAny(segment, "{}"):
			expr.WriteString("/" + regexp.QuoteMeta(segment))
		case m == nil || constraints[m[3]] == "":
			return route{}, fmt.Errorf("route segment %q is not simulated", segment)
		case m[1] != "":
			fmt.Fprintf(&expr, `(?:/(?P<%s>.*))?`, m[2])
		default:
			fmt.Fprintf(&expr, `(?:/(?P<%s>%s))%s`, m[2], constraints[m[3]], m[4])
		}
	}
	pattern, err := regexp.Compile(`(?is)^` + expr.String() + `/?$`)
	return route{pattern}, err
}

// match takes the path after the route prefix, and returns its parameters.
func (r route) match(path string) (map[string]string, bool) {
	values := r.pattern.FindStringSubmatch(path)
	if values == nil {
		return nil, false
	}
	params := map[string]string{}
	for i, name := range r.pattern.SubexpNames() {
		if name != "" && values[i] != "" {
			params[name] = values[i]
		}
	}
	return params, true
}
