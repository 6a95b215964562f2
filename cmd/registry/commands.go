package main

import "github.com/spf13/cobra"

// section is a heading of the help, and the commands under it.
type section struct {
	title    string
	commands []*cobra.Command
}

func (a *app) sections() []section {
	return []section{
		{"Run a registry:", []*cobra.Command{
			a.demoCommand(),
			a.evalCommand(),
			a.serveCommand(),
			a.statusCommand(),
			a.doctorCommand(),
			a.backupCommand(),
			a.restoreCommand(),
			a.versionCommand(),
		}},
		{"Find and use agents:", []*cobra.Command{
			a.searchCommand(),
			a.sendCommand(),
			a.tasksCommand(),
			a.agentsCommand(),
			a.mcpCommand(),
			a.whoamiCommand(),
		}},
		{"Decide who may use what:", []*cobra.Command{
			a.addCommand(),
			a.domainsCommand(),
			a.reviewCommand(),
			a.policyCommand(),
			a.auditCommand(),
			a.tokenCommand(),
			a.credentialCommand(),
		}},
		{"Publish an agent:", []*cobra.Command{
			a.keygenCommand(),
			a.signCommand(),
			a.verifyCommand(),
		}},
	}
}

// listing makes a group of commands that, given none of them, runs its list.
func listing(use, alias, short string, list func() *cobra.Command, others ...*cobra.Command) *cobra.Command {
	group := list()
	group.Use, group.Aliases, group.Short, group.Args = use, []string{alias}, short, cobra.NoArgs
	group.AddCommand(append(others, list())...)
	return group
}
