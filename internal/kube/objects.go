package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fedmoor/fedmoor/internal/azure"
	"github.com/fedmoor/fedmoor/internal/resource"
)

func (c *Conn) in(kind Kind, namespace string) dynamic.ResourceInterface {
	return c.client.Resource(kind.resource()).Namespace(namespace)
}

// Get reads an object, or returns nil if there is none.
func (c *Conn) Get(ctx context.Context, ref Ref) (*Object, error) {
	u, err := c.in(ref.Kind, ref.Name.Namespace).Get(ctx, ref.Name.Name, meta.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, c.explain(ctx, err, "get", ref.Kind)
	}
	return decode(c.cluster, ref.Kind, u)
}

// Marked lists an installation's objects of one kind, in all namespaces.
func (c *Conn) Marked(ctx context.Context, kind Kind, installation string) ([]*Object, error) {
	return c.list(ctx, kind, "", meta.ListOptions{LabelSelector: installationLabel.Key + "=" + installation})
}

// Pods lists the pods that run as a ServiceAccount.
func (c *Conn) Pods(ctx context.Context, account resource.Namespaced) ([]*Object, error) {
	return c.list(ctx, Pod, account.Namespace, meta.ListOptions{FieldSelector: "spec.serviceAccountName=" + account.Name})
}

func (c *Conn) list(ctx context.Context, kind Kind, namespace string, options meta.ListOptions) ([]*Object, error) {
	var objects []*Object
	options.Limit = 500
	for range azure.MaxPages {
		page, err := c.in(kind, namespace).List(ctx, options)
		if err != nil {
			return nil, c.explain(ctx, err, "list", kind)
		}
		for i := range page.Items {
			o, err := decode(c.cluster, kind, &page.Items[i])
			if err != nil {
				return nil, err
			}
			objects = append(objects, o)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return objects, nil
		}
	}
	return nil, fmt.Errorf("the list of %s has more than %d pages", kind.resource().Resource, azure.MaxPages)
}

// Apply sets our fields by server-side apply, and never forces another manager's.
func (c *Conn) Apply(ctx context.Context, o Object, manager string) (*Object, error) {
	u, err := encode(o.wire())
	if err != nil {
		return nil, err
	}
	if u, err = c.in(o.Kind, o.Name.Namespace).Apply(ctx, o.Name.Name, u, meta.ApplyOptions{FieldManager: manager}); err != nil {
		return nil, c.explain(ctx, err, "apply", o.Kind)
	}
	return decode(c.cluster, o.Kind, u)
}

// Create makes an object, and returns nil if it exists already.
func (c *Conn) Create(ctx context.Context, o Object, manager string) (*Object, error) {
	u, err := encode(o.wire())
	if err != nil {
		return nil, err
	}
	if u, err = c.in(o.Kind, o.Name.Namespace).Create(ctx, u, meta.CreateOptions{FieldManager: manager}); apierrors.IsAlreadyExists(err) {
		return nil, nil
	} else if err != nil {
		return nil, c.explain(ctx, err, "create", o.Kind)
	}
	return decode(c.cluster, o.Kind, u)
}

// Remove takes back what we put into an object that was read. A ServiceAccount,
// which pods may run as, and a ConfigMap that holds others' keys lose only our fields.
func (c *Conn) Remove(ctx context.Context, o Object, manager string) error {
	if o.Kind == ServiceAccount || o.Kind == ConfigMap && o.sharedData(manager) {
		_, err := c.Apply(ctx, Object{Ref: o.Ref}, manager)
		return err
	}
	err := c.in(o.Kind, o.Name.Namespace).Delete(ctx, o.Name.Name, meta.DeleteOptions{
		Preconditions: &meta.Preconditions{UID: new(types.UID(o.UID)), ResourceVersion: &o.Version},
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return c.explain(ctx, err, "delete", o.Kind)
}

func (o Object) sharedData(us string) bool {
	for field := range o.Fields {
		if field == Data(field.Key) && o.OtherManager(field, us) != "" {
			return true
		}
	}
	return false
}
