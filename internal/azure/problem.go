package azure

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// Class says what to do about an error.
type Class int

// The three classes.
const (
	RetryLater Class = iota + 1 // it will pass
	Blocked                     // a person must act, and the message says how
	Failed                      // Azure refused for a reason that fedmoor does not know
)

// Reasons for Azure's errors. They are stable: conditions and JSON output carry them.
const (
	Throttled           = "Throttled"
	Unavailable         = "AzureUnavailable"
	TimedOut            = "TimedOut"
	Busy                = "Busy"
	PrincipalPending    = "PrincipalPending"
	MissingPermission   = "MissingPermission"
	VaultFirewall       = "VaultFirewall"
	DeniedByPolicy      = "DeniedByAzurePolicy"
	Locked              = "ResourceLocked"
	QuotaExceeded       = "QuotaExceeded"
	SignInFailed        = "SignInFailed"
	WrongTenant         = "WrongTenant"
	SubscriptionMissing = "SubscriptionNotFound"
	NotFound            = "NotFound"
	Refused             = "AzureRefused"
)

// Problem is a sorted error. Its message holds no response body, only Azure's
// own code and sentence, so it is safe to log and store.
type Problem struct {
	Class      Class
	Reason     string
	Message    string
	RetryAfter time.Duration

	Status int    // 0 when no answer came
	Code   string // the innermost code, which is where Key Vault keeps the cause
}

func (p *Problem) Error() string { return p.Message }

// Block returns a problem that a person must solve.
func Block(reason, format string, args ...any) *Problem {
	return &Problem{Class: Blocked, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Later returns a problem that will pass.
func Later(reason, format string, args ...any) *Problem {
	return &Problem{Class: RetryLater, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// HasCode reports whether Azure answered with one of codes.
func HasCode(err error, codes ...string) bool {
	if err == nil {
		return false
	}
	return oneOf(Classify(err).Code, codes...)
}

// HasStatus reports whether Azure answered with that HTTP status.
func HasStatus(err error, status int) bool { return err != nil && Classify(err).Status == status }

// IsNotFound reports whether Azure said that the resource does not exist. A
// missing subscription does not count: it may only be hidden from us.
func IsNotFound(err error) bool { return err != nil && Classify(err).Reason == NotFound }

func oneOf(code string, codes ...string) bool {
	for _, c := range codes {
		if strings.EqualFold(code, c) {
			return true
		}
	}
	return false
}

// clip makes another service's text one short line.
func clip(text string) string {
	const limit = 500
	line := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " "))
	if len(line) > limit {
		return string(line[:limit]) + "…"
	}
	return strings.TrimSuffix(string(line), ".")
}
