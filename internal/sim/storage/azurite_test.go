//go:build e2e

package storage_test

import (
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/google/uuid"

	"github.com/fedmoor/fedmoor/internal/sim/azurite"
)

func TestAzuriteConforms(t *testing.T) {
	server, err := azurite.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	for name, test := range conformance {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, server.ConnectionString(), uuid.NewString(), azcore.ClientOptions{}))
		})
	}
}
