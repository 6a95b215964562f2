package main

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"a2aregistry/a2aproxy"
	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
)

func (a *app) tasksHistoryCommand() *cobra.Command {
	return a.taskCommand("history", "Show a task's messages and events, in order", func(ctx context.Context, c *client.Client, id string) error {
		var timeline rest.Timeline
		for from := int64(0); ; {
			var page rest.Timeline
			if err := c.Get(ctx, client.Path("/v1/tasks/%s/events?from=%s", id, strconv.FormatInt(from, 10)), &page); err != nil {
				return err
			}
			timeline.Events = append(timeline.Events, page.Events...)
			if from = page.Next; from == 0 {
				break
			}
		}
		return a.print(timeline, func() {
			var rows [][]string
			for _, step := range timeline.Events {
				what, said := summarize(step)
				rows = append(rows, []string{step.At.Local().Format(time.DateTime), what, strings.Join(strings.Fields(said), " ")})
			}
			a.table(nil, rows)
		})
	})
}

func summarize(step a2aproxy.Step) (what, said string) {
	switch event := step.Event; {
	case event == nil:
		return step.Kind, step.Error
	case event.Task != nil:
		return event.State().Short(), describeAll(partsOf(event.Task.Status.Message))
	case event.Status != nil:
		return event.State().Short(), describeAll(partsOf(event.Status.Status.Message))
	case event.Artifact != nil:
		artifact := event.Artifact.Artifact
		return "artifact", cmp.Or(artifact.Name, artifact.ID) + ": " + describeAll(artifact.Parts)
	default:
		return step.Kind, describeAll(partsOf(event.Message))
	}
}

func (a *app) tasksWebhooksCommand() *cobra.Command {
	return a.taskCommand("webhooks", "Show how a task's webhooks are faring", func(ctx context.Context, c *client.Client, id string) error {
		var list rest.Deliveries
		if err := c.Get(ctx, client.Path("/v1/tasks/%s/deliveries", id), &list); err != nil {
			return err
		}
		return a.print(list, func() {
			var rows [][]string
			for _, hook := range list.Deliveries {
				rows = append(rows, []string{hook.ID, hook.Host, hook.State, strconv.FormatInt(hook.Delivered, 10), when(hook.RetryAt, "-"), hook.LastError})
			}
			a.table([]string{"ID", "HOST", "STATE", "DELIVERED", "NEXT TRY", "LAST ERROR"}, rows)
		})
	})
}
