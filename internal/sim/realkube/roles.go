package realkube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// aggregateRoles does once what the controller manager does all the time. Without it view, edit and admin allow nothing.
func aggregateRoles(ctx context.Context, client dynamic.Interface) error {
	roles := client.Resource(schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"})
	for _, name := range []string{"view", "edit", "admin"} { // each is a part of the next
		parts, err := roles.List(ctx, metav1.ListOptions{LabelSelector: "rbac.authorization.k8s.io/aggregate-to-" + name + "=true"})
		if err != nil {
			return err
		}
		var rules []any
		for _, part := range parts.Items {
			more, _ := part.Object["rules"].([]any)
			rules = append(rules, more...)
		}
		role, err := roles.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		role.Object["rules"] = rules
		if _, err := roles.Update(ctx, role, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return nil
}
