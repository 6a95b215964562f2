package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"a2aregistry/api/rest"
	"a2aregistry/catalog"
	"a2aregistry/internal/client"
	"a2aregistry/internal/datadir"
	"a2aregistry/policy"
)

func (a *app) policyCommand() *cobra.Command {
	command := &cobra.Command{Use: "policy", Short: "Check, explain and load the allow-list"}
	command.AddCommand(
		a.policyCheckCommand(), a.policyExplainCommand(),
		a.policyStatusCommand("show", "Print the policy in force", func(ctx context.Context, c *client.Client, _ []string, status *catalog.PolicyStatus) error {
			return c.Get(ctx, "/v1/policy", status)
		}),
		a.policyStatusCommand("reload", "Have the server read its policy file now", func(ctx context.Context, c *client.Client, _ []string, status *catalog.PolicyStatus) error {
			return c.Post(ctx, "/v1/policy/reload", nil, status)
		}),
		a.policyStatusCommand("apply FILE", "Put a policy in force on a server that was started without --policy", func(ctx context.Context, c *client.Client, args []string, status *catalog.PolicyStatus) error {
			text, _, err := a.readPolicy(args[0])
			if err != nil {
				return err
			}
			return c.Do(ctx, http.MethodPut, "/v1/policy", text, status)
		}),
		&cobra.Command{
			Use: "schema", Short: "Print the JSON Schema of a policy file, for editors", Args: needs(),
			RunE: func(*cobra.Command, []string) error {
				_, err := a.stdout.Write(policy.Schema())
				return err
			},
		},
	)
	return command
}

// readPolicy reads a policy file, and prints its mistakes as a compiler would.
func (a *app) readPolicy(path string) (rest.PolicyText, *policy.Policy, error) {
	text, err := a.readText(path, policy.MaxBytes)
	if err != nil {
		return rest.PolicyText{}, nil, err
	}
	parsed, err := policy.Parse(text)
	if problems, ok := errors.AsType[policy.Problems](err); ok {
		err = cmp.Or(a.print(map[string]any{"valid": false, "problems": problems}, func() {
			for _, problem := range problems {
				a.notef("%s:%d: %s\n", path, max(problem.Line, 1), problem.Message)
			}
		}), exit(exitFailed, nil))
	}
	return rest.PolicyText{Text: string(text)}, parsed, err
}

func (a *app) policyStatusCommand(use, short string, call func(context.Context, *client.Client, []string, *catalog.PolicyStatus) error) *cobra.Command {
	return &cobra.Command{
		Use:   use,
		Short: short,
		Args:  needs(strings.Fields(use)[1:]...),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			var status catalog.PolicyStatus
			if err := call(ctx, c, args, &status); err != nil {
				return err
			}
			return a.print(status, func() {
				if status.Version == 0 {
					a.notef("The default policy is in force: every caller may use every admitted agent.\n")
					return
				}
				a.notef("Version %d is in force: %s, %s, loaded from %s on %s.\n", status.Version, status.Mode, count(status.Rules, "rule"), status.Origin, when(status.LoadedAt, ""))
				a.printWarnings(status.Warnings)
				if status.Error != "" {
					a.notef("The server's policy file is not in force:\n%s\n", prose(status.Error))
				}
				if use == "show" {
					a.printf("%s", prose(status.Text))
				}
			})
		}),
	}
}

func (a *app) printWarnings(warnings []string) {
	for _, warning := range warnings {
		a.notef("Warning: %s.\n", warning)
	}
}

// policyReport is what policy check finds in a sound file.
type policyReport struct {
	Valid    bool            `json:"valid"`
	Mode     policy.Mode     `json:"mode"`
	Rules    int             `json:"rules"`
	Warnings []string        `json:"warnings"`
	Impact   *catalog.Impact `json:"impact,omitempty"`
}

func (a *app) policyCheckCommand() *cobra.Command {
	var offline bool
	command := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a policy file, and show who would gain or lose what",
		Long:  "Validate a policy file, or standard input for -. If a server is named, or one runs from the data folder, also show who would gain or lose what. Nothing changes.",
		Args:  needs("FILE"),
		RunE: func(command *cobra.Command, args []string) error {
			text, parsed, err := a.readPolicy(args[0])
			if err != nil {
				return err
			}
			report := policyReport{Valid: true, Mode: parsed.Mode(), Rules: parsed.Rules(), Warnings: parsed.Warnings()}
			if !offline && a.knowsServer() {
				report.Impact = new(catalog.Impact)
				ask := a.remote(func(ctx context.Context, c *client.Client, _ []string) error {
					return c.Post(ctx, "/v1/policy/check", text, report.Impact)
				})
				if err := ask(command, nil); err != nil {
					a.notef("%s is valid, but the server could not say what it would change. --offline skips that.\n", args[0])
					return err
				}
				report.Warnings = report.Impact.Warnings
			}
			return a.print(report, func() {
				a.printf("%s is valid: %s, %s.\n", args[0], report.Mode, count(report.Rules, "rule"))
				a.printWarnings(report.Warnings)
				if report.Impact != nil {
					a.printImpact(*report.Impact)
				} else if !offline {
					a.notef("With --server, this also shows who would gain or lose what.\n")
				}
			})
		},
	}
	command.Flags().BoolVar(&offline, "offline", false, "only validate; ask no server")
	return command
}

// knowsServer reports whether a server was named or runs from the data folder.
func (a *app) knowsServer() bool {
	local, _ := datadir.Address.Read(a.data)
	return a.server != "" || local != ""
}

func (a *app) printImpact(impact catalog.Impact) {
	if impact.AgentsTotal == 0 && len(impact.Access) == 0 {
		a.printf("Nobody would gain or lose anything.\n")
	}
	if impact.AgentsTotal > 0 {
		a.printf("\n%s would change:\n", count(impact.AgentsTotal, "agent"))
		for _, change := range impact.Agents {
			if change.Admits != "" {
				a.printf("  %s: held revision %s would go live\n", change.AgentID, shortRevision(change.Admits))
			}
			if change.From != change.To {
				a.printf("  %s: %s -> %s, as %s\n", change.AgentID, change.From, change.To, change.Reason)
			}
		}
		a.printRemainder(len(impact.Agents), impact.AgentsTotal)
	}
	for _, change := range impact.Access {
		a.printf("\nFor %s:\n", strings.Join(change.Who, ", "))
		a.printAccess("+", change.Gains)
		a.printAccess("-", change.Loses)
	}
}

func (a *app) printAccess(sign string, list catalog.AccessList) {
	for _, access := range list.Agents {
		if len(access.Skills) == 0 {
			a.printf("  %s %s\n", sign, access.AgentID)
		} else {
			a.printf("  %s %s (skills: %s)\n", sign, access.AgentID, strings.Join(access.Skills, ", "))
		}
	}
	a.printRemainder(len(list.Agents), list.Total)
}

func (a *app) printRemainder(listed, total int) {
	if listed < total {
		a.printf("  and %d more\n", total-listed)
	}
}

func (a *app) policyExplainCommand() *cobra.Command {
	var caller string
	var groups []string
	command := &cobra.Command{
		Use:               "explain AGENT",
		Short:             "Say which rule decides for a caller and an agent, and why",
		Long:              "Say which rule decides for a caller and an agent, and why. The exit status is 0 if the caller may use the agent, and 1 if not.",
		Example:           "  registry policy explain acme.com --caller billing-bot\n  registry policy explain acme.com --group finance",
		Args:              needs("AGENT"),
		ValidArgsFunction: a.completeAgents(),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			var e catalog.Explanation
			if err := c.Get(ctx, client.Query("/v1/policy/explain", url.Values{"agent": args, "caller": {caller}, "group": groups}), &e); err != nil {
				return err
			}
			if err := a.print(e, func() { a.printExplanation(e) }); err != nil || e.Allowed {
				return err
			}
			return exit(exitFailed, nil)
		}),
	}
	command.Flags().StringVar(&caller, "caller", "", "the `CALLER`; its groups are those of its newest token unless --group is given")
	command.Flags().StringArrayVar(&groups, "group", nil, "a `GROUP` that the caller is in (repeatable)")
	return command
}

func (a *app) printExplanation(e catalog.Explanation) {
	who, may := cmp.Or(e.Caller, "A caller"), "may not"
	if len(e.Groups) > 0 {
		who += " (in " + strings.Join(e.Groups, ", ") + ")"
	}
	if e.Allowed {
		may = "may"
	}
	a.printf("%s %s use %s: %s.\n", who, may, e.AgentID, e.Reason)
	a.printf("The agent is %s: %s.\n", e.State, e.StateReason)
	if len(e.HiddenSkills) > 0 {
		a.printf("Hidden from search and routing: %s\n", strings.Join(e.HiddenSkills, ", "))
	}
	var rows [][]string
	for _, rule := range e.Rules {
		applies := "others"
		if rule.Applies {
			applies = "this caller"
		}
		rows = append(rows, []string{strconv.Itoa(rule.Line), string(rule.Effect), applies, cmp.Or(strings.Join(rule.Skills, ", "), "all"), rule.Name})
	}
	if len(rows) > 0 {
		a.printf("\n")
		a.table([]string{"LINE", "EFFECT", "FOR", "SKILLS", "RULE"}, rows)
	}
}
