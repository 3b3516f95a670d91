package apiserver

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Apply plants an object, given as YAML or JSON, by a forced server-side apply as manager. It makes a missing namespace.
func (s *Server) Apply(manager, manifest string) error {
	u, err := decode([]byte(manifest))
	if err != nil {
		return err
	}
	i := slices.IndexFunc(kinds, func(k *kind) bool { return k.GroupVersionKind == u.GroupVersionKind() })
	if i < 0 {
		return fmt.Errorf("the simulator holds no %s", u.GroupVersionKind())
	}
	at := address{kinds[i], u.GetNamespace(), u.GetName()}

	s.mu.Lock()
	defer s.mu.Unlock()
	if at.kind.namespaced {
		s.seed(address{namespaces, "", at.namespace})
	}
	if u, err = s.merge(at, u, manager, true); err != nil {
		return err
	}
	_, err = s.store(at, u, false)
	return err
}

// Get returns a copy of an object, or nil. The resource is a constant such as ConfigMaps.
func (s *Server) Get(resource, namespace, name string) *unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[address{kindOf(resource), namespace, name}].DeepCopy()
}

// List returns copies of the objects in a namespace, or in all if namespace is empty.
func (s *Server) List(resource, namespace string) []*unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.collection(kindOf(resource), namespace)
	for i, u := range found {
		found[i] = u.DeepCopy()
	}
	return found
}

// Data returns a ConfigMap's data, or nil.
func (s *Server) Data(namespace, name string) map[string]string {
	u := s.Get(ConfigMaps, namespace, name)
	if u == nil {
		return nil
	}
	data, _, _ := unstructured.NestedStringMap(u.Object, "data") // checked when it was stored
	return data
}

// Delete removes an object, if it exists.
func (s *Server) Delete(resource, namespace, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(address{kindOf(resource), namespace, name})
}

// Token returns the hour-long token that a pod running as the ServiceAccount would be given.
// With no audience it is for the API server.
func (s *Server) Token(namespace, name string, audiences ...string) (string, error) {
	token, _, err := s.mint(address{serviceAccounts, namespace, name}, &tokenSpec{Audiences: audiences})
	return token, err
}

// CapTokens shortens later tokens to at most limit, as --service-account-max-token-expiration does.
func (s *Server) CapTokens(limit time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.maxToken = limit
}

func kindOf(resource string) *kind {
	i := slices.IndexFunc(kinds, func(k *kind) bool { return k.resource == resource })
	if i < 0 {
		panic(fmt.Sprintf("apiserver: the simulator holds no %q", resource))
	}
	return kinds[i]
}
