package cli

import "github.com/spf13/cobra"

func (c *cli) statusCommands() []*cobra.Command { return nil }
