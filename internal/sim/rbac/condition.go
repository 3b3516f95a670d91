package rbac

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The actions that a condition can limit.
const (
	WriteAssignment  = "Microsoft.Authorization/roleAssignments/write"
	DeleteAssignment = "Microsoft.Authorization/roleAssignments/delete"
)

// A Condition limits the roles that an assignment's holder may assign or remove. The zero value limits nothing.
type Condition struct{ clauses []clause }

type clause struct {
	action string
	roles  []string
}

// clausePattern matches one clause, in lower case and with white space removed.
var clausePattern = regexp.MustCompile(`^\(+!\(actionmatches\{'([^']+)'\}\)+or\(*` +
	`@(request|resource)\[microsoft\.authorization/roleassignments:roledefinitionid\]` +
	`foranyofanyvalues:guidequals\{([0-9a-f,-]+)\}\)+$`)

// ParseCondition reads the one form of condition that the simulator knows, clauses joined by AND:
//
//	((!(ActionMatches{'…/roleAssignments/write'})) OR
//	 (@Request[Microsoft.Authorization/roleAssignments:RoleDefinitionId] ForAnyOfAnyValues:GuidEquals {id, id}))
func ParseCondition(text string) (Condition, error) {
	var c Condition
	compact := strings.ToLower(strings.Join(strings.Fields(text), ""))
	if compact == "" {
		return c, nil
	}
	if strings.Count(compact, "(") != strings.Count(compact, ")") {
		return c, fmt.Errorf("condition %q has unbalanced parentheses", text)
	}
	for part := range strings.SplitSeq(strings.ReplaceAll(compact, ")and(", ")\n("), "\n") {
		m := clausePattern.FindStringSubmatch(part)
		if m == nil {
			return Condition{}, fmt.Errorf("condition %q is not a RoleDefinitionId GuidEquals test, the only kind simulated", text)
		}
		action, source, roles := m[1], m[2], strings.Split(m[3], ",")
		// A write has only a request and a delete only a resource; a test of the other never passes.
		if strings.EqualFold(action, WriteAssignment) != (source == "request") {
			roles = nil
		}
		c.clauses = append(c.clauses, clause{action, roles})
	}
	return c, nil
}

// Allows reports whether the access passes every clause about its action.
func (c Condition) Allows(a Access) bool {
	return !slices.ContainsFunc(c.clauses, func(cl clause) bool {
		return strings.EqualFold(cl.action, a.Action) && !slices.Contains(cl.roles, strings.ToLower(a.Role))
	})
}
