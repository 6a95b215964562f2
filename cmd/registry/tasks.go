package main

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"a2aregistry/a2aproxy"
	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/wire"
	"a2aregistry/wire/artifact"
)

func (a *app) tasksCommand() *cobra.Command {
	return listing("tasks", "task", "List, watch and cancel tasks, and save their artifacts", a.tasksListCommand,
		a.tasksShowCommand(), a.tasksWatchCommand(), a.tasksCancelCommand(), a.tasksSaveCommand(), a.tasksHistoryCommand(), a.tasksWebhooksCommand())
}

func (a *app) completeTasks() cobra.CompletionFunc {
	return a.completeWith(func(ctx context.Context, c *client.Client) (ids []string, err error) {
		var page rest.TaskPage
		err = c.Get(ctx, "/v1/tasks", &page)
		for _, task := range page.Tasks {
			ids = append(ids, task.ID+"\t"+task.State+" at "+task.AgentID)
		}
		return ids, err
	})
}

func (a *app) tasksListCommand() *cobra.Command {
	var agent, state, contextID, since, caller string
	var all bool
	var limit int
	command := &cobra.Command{
		Use:   "list",
		Short: "List your tasks, the latest first",
		Args:  cobra.NoArgs,
		RunE: a.remote(func(ctx context.Context, c *client.Client, _ []string) error {
			query := url.Values{"agent": {agent}, "state": {state}, "contextId": {contextID}, "caller": {caller}, "all": {strconv.FormatBool(all)}}
			if moment, ok := parseMoment(since, time.Now(), -1); ok {
				query.Set("since", moment.Format(time.RFC3339Nano))
			} else if since != "" {
				return usagef("--since takes a span such as 12h or 7d, or a date such as 2030-01-31; not %q", since)
			}
			var list rest.TaskPage
			err := eachPage(limit, a2aproxy.MaxPageSize, func(cursor, size string) (int, string, error) {
				var page rest.TaskPage
				query["cursor"], query["limit"] = []string{cursor}, []string{size}
				err := c.Get(ctx, client.Query("/v1/tasks", query), &page)
				list = rest.TaskPage{Tasks: append(list.Tasks, page.Tasks...), Next: page.Next}
				return len(page.Tasks), page.Next, err
			})
			if err != nil {
				return err
			}
			return a.print(list, func() { a.printTaskList(list) })
		}),
	}
	flags := command.Flags()
	flags.StringVar(&agent, "agent", "", "only tasks at the agent with this `ID`")
	flags.StringVar(&state, "state", "", "only tasks in this `STATE`")
	flags.StringVar(&contextID, "context", "", "only tasks in the context with this `ID`")
	flags.StringVar(&since, "since", "", "only tasks that changed since `WHEN`: 12h, 7d or 2030-01-31")
	flags.StringVar(&caller, "caller", "", "the tasks of another `CALLER` (admins only)")
	flags.BoolVar(&all, "all", false, "every caller's tasks (admins only)")
	flags.IntVar(&limit, "limit", 20, "show at most `N` tasks; 0 shows all")
	completeFlag(command, "agent", a.completeAgents())
	completeFlag(command, "state", oneOf("submitted", "working", "input-required", "auth-required", "completed", "failed", "canceled", "rejected"))
	return command
}

func (a *app) printTaskList(list rest.TaskPage) {
	if len(list.Tasks) == 0 {
		a.notef("No tasks. Start one with: registry send TEXT\n")
		return
	}
	var rows [][]string
	for _, task := range list.Tasks {
		rows = append(rows, []string{task.ID, task.State, when(task.UpdatedAt, ""), task.Caller, task.AgentID})
	}
	a.table([]string{"ID", "STATE", "UPDATED", "CALLER", "AGENT"}, rows)
	if list.Next != "" {
		a.notef("There are more. Use --limit 0 for all.\n")
	}
}

// taskCommand is a command whose one argument is a task's id.
func (a *app) taskCommand(verb, short string, run func(ctx context.Context, c *client.Client, id string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " TASK", Short: short, Args: needs("TASK"), ValidArgsFunction: a.completeTasks(),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error { return run(ctx, c, args[0]) }),
	}
}

func (a *app) tasksShowCommand() *cobra.Command {
	var summaryOnly bool
	command := a.taskCommand("show", "Show a task and its artifacts", func(ctx context.Context, c *client.Client, id string) error {
		var record rest.TaskReply
		if err := c.Get(ctx, client.Path("/v1/tasks/%s?content=%s", id, strconv.FormatBool(!summaryOnly)), &record); err != nil {
			return err
		}
		return a.print(record, func() {
			task := record.Summary
			a.table(nil, [][]string{
				{"Task", task.ID}, {"Context", task.ContextID}, {"State", task.State}, {"Caller", task.Caller},
				{"Agent", task.AgentID}, {"Skill", cmp.Or(task.SkillID, "-")}, {"Revision", task.Revision}, {"Key", cmp.Or(task.SigningKey, "-")},
				{"Created", when(task.CreatedAt, "")}, {"Updated", when(task.UpdatedAt, "")},
			})
			script := a.transcript()
			script.show(wire.Event{Task: record.Task, Message: record.Message})
			script.endLine()
		})
	})
	command.Flags().BoolVar(&summaryOnly, "summary", false, "leave out the content, whose reading is audited if it is another caller's")
	return command
}

func (a *app) tasksWatchCommand() *cobra.Command {
	var output string
	var throughPauses bool
	command := a.taskCommand("watch", "Follow a task, and answer it when it asks", func(ctx context.Context, c *client.Client, id string) error {
		var record rest.TaskReply
		if err := c.Get(ctx, client.Path("/v1/tasks/%s?content=false", id), &record); err != nil {
			return err
		}
		talk := a.conversation(c, output)
		talk.result.Agent, talk.result.Task, talk.throughPauses = record.Agent, &wire.Task{ID: id}, throughPauses
		_, err := talk.watch(ctx)
		if err := talk.resume(ctx, err); err != nil {
			return err
		}
		return talk.finish(ctx)
	})
	command.Flags().StringVarP(&output, "output", "o", "", "save the artifacts in this `FOLDER`")
	command.Flags().BoolVar(&throughPauses, "to-end", false, "wait through pauses that are dealt with elsewhere")
	return command
}

func (a *app) tasksCancelCommand() *cobra.Command {
	return a.taskCommand("cancel", "Ask the agent to cancel a task", func(ctx context.Context, c *client.Client, id string) error {
		var record rest.TaskReply
		if err := c.Post(ctx, client.Path("/v1/tasks/%s/cancel", id), nil, &record); err != nil {
			return err
		}
		return a.print(record, func() { a.printf("Task %s is %s.\n", id, record.Summary.State) })
	})
}

func (a *app) tasksSaveCommand() *cobra.Command {
	var output string
	command := a.taskCommand("save", "Save a task's artifacts as files", func(ctx context.Context, c *client.Client, id string) error {
		var record rest.TaskReply
		if err := c.Get(ctx, client.Path("/v1/tasks/%s", id), &record); err != nil {
			return err
		}
		paths, err := saveArtifacts(output, artifact.Of(record.Task, record.Message))
		if err != nil {
			return err
		}
		return a.print(map[string][]string{"files": paths}, func() {
			if len(paths) == 0 {
				a.notef("The task has nothing to save.\n")
			}
			for _, path := range paths {
				a.printf("%s\n", path)
			}
		})
	})
	command.Flags().StringVarP(&output, "output", "o", "", "the `FOLDER` to save them in")
	cobra.CheckErr(command.MarkFlagRequired("output"))
	return command
}
