package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"a2aregistry/a2aproxy"
	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/problem"
	"a2aregistry/wire"
)

type sendOptions struct {
	request                    rest.DelegateRequest
	files, inputs              []string
	payload, messageID, output string
	webhook                    string
	minConfidence              float64
	noInput                    bool
}

func (a *app) sendCommand() *cobra.Command {
	var options sendOptions
	var command *cobra.Command
	command = &cobra.Command{
		Use:   "send [TEXT...]",
		Short: "Send work to the agent that fits best, and follow it",
		Long: "Send work to the agent that fits best, and follow it. Results go to standard output and progress to standard error. " +
			"If the agent asks a question you are prompted; in a script the exit code is 6. A TEXT of - is read from standard input.",
		Example: `  registry send "reconcile these invoices" --file march.csv --output results
  registry send --dry-run "book a table for four"
  registry send --task TASK "yes, go ahead"
  registry send --input TASK "write a briefing from these findings"`,
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			request, err := a.composeRequest(options, args)
			if err != nil {
				return err
			}
			if command.Flags().Changed("min-confidence") {
				request.MinConfidence = &options.minConfidence
			}
			a.interactive = a.interactive && !options.noInput
			err = a.send(ctx, c, request, options.output)
			if !a.json {
				a.printCandidates(nearestIn(err))
			}
			return err
		}),
	}
	options.define(a, command)
	return command
}

func (o *sendOptions) define(a *app, command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.request.Agent, "agent", "", "send to the agent with this `ID`, and search for none")
	flags.StringVar(&o.request.TaskID, "task", "", "answer the paused task with this `ID`")
	flags.StringVar(&o.request.ContextID, "context", "", "follow up in the context with this `ID`")
	flags.StringArrayVarP(&o.files, "file", "f", nil, "attach a `FILE` (repeatable)")
	flags.StringVar(&o.payload, "payload", "", "send the JSON in this `FILE` as data, or - for standard input")
	flags.StringArrayVar(&o.inputs, "input", nil, "pass on the artifacts of a `TASK`, or one as TASK/ARTIFACT (repeatable)")
	flags.StringVarP(&o.output, "output", "o", "", "save the artifacts in this `FOLDER`")
	flags.BoolVar(&o.request.DryRun, "dry-run", false, "show the candidates, and send nothing")
	flags.BoolVar(&o.request.ReturnImmediately, "no-wait", false, "print the task's id, and do not follow it")
	flags.BoolVar(&o.noInput, "no-input", false, "never prompt for an answer")
	flags.StringVar(&o.messageID, "message-id", "", "an `ID` that makes it safe to repeat the command: the agent gets the message once")
	flags.StringVar(&o.webhook, "webhook", "", "post the task's updates to this `URL`")
	flags.StringVar(&o.request.Query, "query", "", "choose the agent by these `WORDS` instead of the text")
	flags.Float64Var(&o.minConfidence, "min-confidence", 0, "send nothing below this `CONFIDENCE`, from 0 to 1 (default: the registry's)")
	flags.BoolVar(&o.request.FailoverAnyDomain, "failover-any-domain", false, "if the best agent is unreachable, allow one of another domain")
	defineFilterFlags(command, &o.request.Filter)
	command.MarkFlagsMutuallyExclusive("dry-run", "no-wait", "output")
	completeFlag(command, "agent", a.completeAgents())
	completeFlag(command, "task", a.completeTasks())
	completeFlag(command, "input", a.completeTasks())
}

func (a *app) composeRequest(options sendOptions, args []string) (rest.DelegateRequest, error) {
	request := options.request
	parts, err := a.composeParts(options, strings.Join(args, " "))
	if err != nil {
		return request, err
	}
	if len(parts)+len(options.inputs) == 0 {
		return request, usagef("there is nothing to send; give a text, --file, --payload or --input")
	}
	request.Message = newMessage(options.messageID, parts...)
	for _, input := range options.inputs {
		task, artifact, _ := strings.Cut(input, "/")
		request.Inputs = append(request.Inputs, a2aproxy.Input{TaskID: task, ArtifactID: artifact})
	}
	if options.webhook != "" {
		request.Webhook = &rest.Webhook{URL: options.webhook}
	}
	if options.output != "" {
		// Finding that the folder cannot be made is better done before the work.
		err = os.MkdirAll(options.output, 0o777)
	}
	return request, err
}

func (a *app) send(ctx context.Context, c *client.Client, request rest.DelegateRequest, output string) error {
	if !request.DryRun && !request.ReturnImmediately {
		talk := a.conversation(c, output)
		if err := talk.send(ctx, request); err != nil {
			return err
		}
		return talk.finish(ctx)
	}
	var sent rest.Delegation
	if err := c.Post(ctx, "/v1/delegate", request, &sent); err != nil {
		return err
	}
	err := a.print(sent, func() {
		a.noteRoute(sent)
		a.printCandidates(sent.Candidates)
		a.transcript().show(wire.Event{Message: sent.Message})
		if sent.Task != nil {
			a.printf("%s\n", sent.Task.ID)
		}
	})
	if err == nil && sent.Agent.ID == "" {
		return exit(exitNotFound, nil)
	}
	return err
}

func (a *app) noteRoute(route rest.Delegation) {
	a.notef("[%s] %s\n", cmp.Or(route.Agent.Name, route.Agent.ID, "no agent"), route.Reason)
}

func (a *app) printCandidates(candidates []a2aproxy.Candidate) {
	var rows [][]string
	for _, c := range candidates {
		why := c.Reason
		if c.PassedOver != "" {
			why = "passed over: " + c.PassedOver
		}
		rows = append(rows, []string{c.Agent.ID, c.Skill.ID, fmt.Sprintf("%.0f%%", 100*c.Confidence), why})
	}
	if rows != nil {
		a.table([]string{"AGENT", "SKILL", "CONFIDENCE", "WHY"}, rows)
	}
}

// nearestIn returns the candidates that came with a refusal because none fit.
func nearestIn(err error) []a2aproxy.Candidate {
	var noFit rest.NoFit
	if refusal, refused := errors.AsType[*problem.Problem](err); refused {
		data, _ := json.Marshal(refusal.Data) // it was read from JSON
		_ = json.Unmarshal(data, &noFit)      // other data holds no candidates
	}
	return noFit.Candidates
}
