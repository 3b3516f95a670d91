package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

// A verdict sorts the answers with its status, or with one of its codes.
type verdict struct {
	status int
	codes  []string
	class  Class
	reason string
	cure   string
}

// The first verdict that fits wins, so codes come before statuses.
var verdicts = []verdict{
	{codes: []string{"SubscriptionNotFound", "InvalidSubscriptionId", "DisabledSubscription", "ReadOnlyDisabledSubscription"}, class: Blocked, reason: SubscriptionMissing,
		cure: "check the id, that the subscription is active, and that its tenant is in the policy"},
	{codes: []string{"InvalidAuthenticationTokenTenant"}, class: Blocked, reason: WrongTenant, cure: "list the subscription under its tenant in the policy's tenants"},
	{codes: []string{"ForbiddenByFirewall", "ForbiddenByConnection"}, class: Blocked, reason: VaultFirewall,
		cure: "a function app is not a trusted service: give it VNet integration, and let that subnet into the vault"},
	{codes: []string{"RequestDisallowedByPolicy"}, class: Blocked, reason: DeniedByPolicy, cure: "make the resource comply with that Azure Policy, or exempt it"},
	{codes: []string{"ScopeLocked"}, class: Blocked, reason: Locked, cure: "remove the resource lock"},
	{codes: []string{"RoleAssignmentLimitExceeded"}, class: Blocked, reason: QuotaExceeded, cure: "remove role assignments that the subscription no longer needs"},
	{codes: []string{"PrincipalNotFound"}, class: RetryLater, reason: PrincipalPending},
	{codes: []string{"OperationNotAllowed"}, class: RetryLater, reason: Busy},
	// Only these say that a resource is absent. A bare 404 may come from anything on the way.
	{codes: []string{"ResourceNotFound", "ResourceGroupNotFound", "ParentResourceNotFound", "NotFound", "SecretNotFound", "RoleAssignmentNotFound"},
		class: Blocked, reason: NotFound, cure: "create it, or correct its id in the policy"},
	{status: http.StatusUnauthorized, class: Blocked, reason: SignInFailed, cure: "check FEDMOOR_CLOUD and the policy's tenants"},
	{status: http.StatusForbidden, class: Blocked, reason: MissingPermission},
	{status: http.StatusConflict, class: RetryLater, reason: Busy},
	{status: http.StatusPreconditionFailed, class: RetryLater, reason: Busy},
	{status: http.StatusTooManyRequests, class: RetryLater, reason: Throttled},
}

// Classify sorts any error.
func Classify(err error) *Problem { return classify(err, "", "") }

// Explain sorts the error of a call that needs action on scope. It returns nil for nil.
func Explain(err error, action, scope string) error {
	if err == nil {
		return nil
	}
	return classify(err, action, scope)
}

func classify(err error, action, scope string) *Problem {
	if sorted, ok := errors.AsType[*Problem](err); ok {
		return sorted
	}
	if response, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return classifyAnswer(response, action, scope)
	}
	target := cmp.Or(scope, "Azure")
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return Later(TimedOut, "no answer in time from %s", target)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return Later(Unavailable, "the name %s does not resolve; check that %s exists, and the DNS of a private endpoint", dns.Name, target)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return Later(Unavailable, "cannot reach %s: %s", target, clip(failed.Err.Error())) // without the URL, which may hold a signature
	}
	return Later(Unavailable, "%s", clip(err.Error()))
}

func classifyAnswer(response *azcore.ResponseError, action, scope string) *Problem {
	code, sentence := readError(response)
	p := &Problem{Class: Failed, Reason: Refused, Status: response.StatusCode, Code: code, RetryAfter: retryAfter(response.RawResponse)}
	if transient(p.Status) {
		p.Class, p.Reason = RetryLater, Unavailable
	}
	var cure string
	for _, v := range verdicts {
		if v.reason == NotFound && p.Status != http.StatusNotFound {
			continue
		}
		if v.status == p.Status || oneOf(code, v.codes...) {
			p.Class, p.Reason, cure = v.class, v.reason, v.cure
			break
		}
	}
	if action, scope := missingRight(sentence, action, scope); p.Reason == MissingPermission && action != "" {
		p.Message = fmt.Sprintf("missing %s on %s (%s); %s", action, scope, cmp.Or(code, "403"), cureFor(action))
		return p
	}
	p.Message = strings.TrimSpace(fmt.Sprintf("Azure answered %d %s", p.Status, code))
	for _, part := range [][2]string{{" for ", scope}, {": ", clip(sentence)}, {"; ", cure}} {
		if part[1] != "" {
			p.Message += part[0] + part[1]
		}
	}
	return p
}

func transient(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// readError reads ARM's and Key Vault's wrapped errors, and AKS's bare ones.
func readError(response *azcore.ResponseError) (code, sentence string) {
	type detail struct {
		Code, Message string
		InnerError    struct{ Code string }
	}
	var body struct {
		detail
		Error detail
	}
	if response.RawResponse != nil {
		if payload, err := runtime.Payload(response.RawResponse); err == nil {
			_ = json.Unmarshal(payload, &body) // a body that is not JSON has nothing to add
		}
	}
	return cmp.Or(body.Error.InnerError.Code, response.ErrorCode), cmp.Or(body.Error.Message, body.Message)
}

var namedRight = regexp.MustCompile(`action(?:\(s\))? '([^']+)' (?:over|on the linked) scope(?:\(s\))? '([^']+)'`)

// missingRight prefers Azure's own word: a cluster write can be refused for a subnet that the cluster only names.
func missingRight(sentence, action, scope string) (string, string) {
	if named := namedRight.FindStringSubmatch(sentence); named != nil {
		return clip(named[1]), clip(named[2])
	}
	return action, scope
}

func retryAfter(resp *http.Response) time.Duration {
	if resp == nil {
		return 0
	}
	value := resp.Header.Get("Retry-After")
	if seconds, err := strconv.Atoi(value); err == nil {
		return time.Duration(min(max(seconds, 0), 3600)) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(time.Until(at), time.Hour)
	}
	return 0
}
