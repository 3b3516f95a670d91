package cli

import "github.com/spf13/cobra"

func (c *cli) insideCommands() []*cobra.Command { return nil }
