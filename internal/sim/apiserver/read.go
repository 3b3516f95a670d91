package apiserver

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

func (s *Server) get(in *request) (int, any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.objects[in.address]; u != nil {
		return http.StatusOK, u, nil
	}
	return 0, nil, in.notFound()
}

func (s *Server) list(in *request) (int, any, error) {
	query := in.URL.Query()
	selected, err := in.kind.selector(query.Get("labelSelector"), query.Get("fieldSelector"))
	if err != nil {
		return 0, nil, err
	}
	from, err := base64.RawURLEncoding.DecodeString(query.Get("continue"))
	if err != nil {
		return 0, nil, fmt.Errorf("invalid continue token: %w", err)
	}
	limit, _ := strconv.Atoi(query.Get("limit"))

	s.mu.Lock()
	defer s.mu.Unlock()
	metadata := object{"resourceVersion": strconv.Itoa(s.revision)}
	items := []object{}
	for _, u := range s.collection(in.kind, in.namespace) {
		if sortKey(u) < string(from) || !selected(u) {
			continue
		}
		if limit > 0 && len(items) == limit {
			metadata["continue"] = base64.RawURLEncoding.EncodeToString([]byte(sortKey(u)))
			break
		}
		items = append(items, u.Object)
	}
	return http.StatusOK, object{"apiVersion": in.kind.GroupVersion().String(), "kind": in.kind.Kind + "List", "metadata": metadata, "items": items}, nil
}

// collection returns a kind's objects in a namespace, or in all if namespace is empty.
func (s *Server) collection(k *kind, namespace string) []*unstructured.Unstructured {
	var found []*unstructured.Unstructured
	for at, u := range s.objects {
		if at.kind == k && (namespace == "" || at.namespace == namespace) {
			found = append(found, u)
		}
	}
	slices.SortFunc(found, func(a, b *unstructured.Unstructured) int { return strings.Compare(sortKey(a), sortKey(b)) })
	return found
}

func sortKey(u *unstructured.Unstructured) string { return u.GetNamespace() + "/" + u.GetName() }

func (k *kind) selector(labelSelector, fieldSelector string) (func(*unstructured.Unstructured) bool, error) {
	byLabel, err := labels.Parse(labelSelector)
	if err != nil {
		return nil, err
	}
	byField, err := fields.ParseSelector(fieldSelector)
	if err != nil {
		return nil, err
	}
	selectable := append([]string{"metadata.name", "metadata.namespace"}, k.selectable...)
	for _, term := range byField.Requirements() {
		if !slices.Contains(selectable, term.Field) {
			return nil, fmt.Errorf("field label not supported: %s", term.Field)
		}
	}
	return func(u *unstructured.Unstructured) bool {
		values := fields.Set{}
		for _, path := range selectable {
			values[path] = text(u, strings.Split(path, ".")...)
		}
		return byLabel.Matches(labels.Set(u.GetLabels())) && byField.Matches(values)
	}, nil
}
