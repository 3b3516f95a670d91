package apiserver

import (
	"cmp"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
)

// merge is server-side apply, by the code that the real server runs.
func (s *Server) merge(at address, applied *unstructured.Unstructured, manager string, force bool) (*unstructured.Unstructured, error) {
	live := cmp.Or(s.objects[at], at.blank())
	merged, err := fieldManager(at.kind).Apply(live.DeepCopy(), applied, manager, force)
	if err != nil {
		return nil, err
	}
	return merged.(*unstructured.Unstructured), nil
}

// trackUpdate records manager as the owner of the fields in which next differs from live.
func trackUpdate(at address, live, next *unstructured.Unstructured, manager string) *unstructured.Unstructured {
	return fieldManager(at.kind).UpdateNoErrors(live.DeepCopy(), next, manager).(*unstructured.Unstructured)
}

// fieldManager has no schema: it merges maps by key and replaces lists whole, which is right for the fields in use.
func fieldManager(k *kind) *managedfields.FieldManager {
	var scheme oneVersion
	manager, err := managedfields.NewDefaultFieldManager(
		managedfields.NewDeducedTypeConverter(), scheme, scheme, scheme, k.GroupVersionKind, k.GroupVersion(), "", nil)
	if err != nil {
		panic(err) // only for a nil type converter
	}
	return manager
}

// oneVersion is a scheme in which every kind has one version and no defaults.
type oneVersion struct{}

func (oneVersion) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(gvk)
	return u, nil
}

func (oneVersion) Default(runtime.Object) {}

func (oneVersion) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

func (oneVersion) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (oneVersion) ConvertFieldLabel(_ schema.GroupVersionKind, label, value string) (string, string, error) {
	return label, value, nil
}
