package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (c *cli) insideCommands() []*cobra.Command { return []*cobra.Command{c.doctor(), c.manifests()} }

func oneCluster(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one cluster, and got %d; for example `%s payments`", cmd.Name(), len(args), cmd.CommandPath())
	}
	return nil
}
