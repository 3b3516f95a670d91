package cli

import "github.com/spf13/cobra"

func (c *cli) deployCommands() []*cobra.Command { return nil }
