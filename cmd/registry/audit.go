package main

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"a2aregistry/catalog"
	"a2aregistry/internal/client"
)

func (a *app) auditCommand() *cobra.Command {
	var actor, action, subject, since, until, export string
	var limit int
	var after int64
	command := &cobra.Command{
		Use:     "audit",
		Short:   "Read or export the audit log",
		Example: "  registry audit --action call.refuse --since 24h\n  registry audit --since 2030-01-01 --export csv > audit.csv",
		Args:    needs(),
		RunE: a.remote(func(ctx context.Context, c *client.Client, _ []string) error {
			filter := url.Values{"actor": {actor}, "action": {action}, "subject": {subject}}
			for flag, text := range map[string]string{"since": since, "until": until} {
				if text == "" {
					continue
				}
				moment, ok := parseMoment(text, time.Now(), -1)
				if !ok {
					return usagef("--%s takes an age such as 12h or 30d, or a date such as 2030-01-31; not %q", flag, text)
				}
				filter.Set(flag, moment.Format(time.RFC3339Nano))
			}
			if export != "" {
				filter.Set("format", export)
				filter.Set("after", strconv.FormatInt(after, 10))
				return a.exportAudit(ctx, c, filter)
			}
			if after != 0 {
				return usagef("--after goes with --export")
			}
			return a.listAudit(ctx, c, filter, limit)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&actor, "actor", "", "only what this `CALLER` did")
	flags.StringVar(&action, "action", "", "only this `ACTION`, such as agent.block, or all of a noun, such as agent")
	flags.StringVar(&subject, "subject", "", "only what was done to this `ID`")
	flags.StringVar(&since, "since", "", "from `WHEN`: 12h, 30d or 2030-01-31")
	flags.StringVar(&until, "until", "", "before `WHEN`")
	flags.IntVar(&limit, "limit", 50, "list at most `N`; 0 is all")
	flags.StringVar(&export, "export", "", "write every match, oldest first, in this `FORMAT`: jsonl or csv")
	flags.Int64Var(&after, "after", 0, "export only the entries after the one with this `ID`")
	command.MarkFlagsMutuallyExclusive("limit", "export")
	completeFlag(command, "export", oneOf("jsonl", "csv"))
	return command
}

func (a *app) exportAudit(ctx context.Context, c *client.Client, filter url.Values) error {
	reply, err := c.Open(ctx, http.MethodGet, client.Query("/v1/audit/export", filter), nil, nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	_, err = io.Copy(a.stdout, reply.Body)
	return err
}

func (a *app) listAudit(ctx context.Context, c *client.Client, filter url.Values, limit int) error {
	var all catalog.AuditPage
	err := eachPage(limit, catalog.MaxPageSize, func(cursor, size string) (int, string, error) {
		filter.Set("cursor", cursor)
		filter.Set("limit", size)
		var page catalog.AuditPage
		err := c.Get(ctx, client.Query("/v1/audit", filter), &page)
		all = catalog.AuditPage{Entries: append(all.Entries, page.Entries...), Next: page.Next}
		if page.Next == 0 {
			return len(page.Entries), "", err
		}
		return len(page.Entries), strconv.FormatInt(page.Next, 10), err
	})
	if err != nil {
		return err
	}
	return a.print(all, func() {
		a.printAudit(all.Entries)
		if all.Next != 0 {
			a.notef("There are older entries. Use --limit 0 or --export for all.\n")
		}
	})
}

func (a *app) printAudit(entries []catalog.AuditEntry) {
	if len(entries) == 0 {
		a.notef("No entries.\n")
		return
	}
	var rows [][]string
	for _, entry := range entries {
		why := []string{entry.Reason}
		for _, name := range slices.Sorted(maps.Keys(entry.Detail)) {
			value := entry.Detail[name]
			if name == "revision" {
				value = shortRevision(value)
			}
			why = append(why, name+"="+value)
		}
		rows = append(rows, []string{when(entry.At, ""), entry.Actor, entry.Action, entry.Subject, strings.TrimSpace(strings.Join(why, " "))})
	}
	a.table([]string{"WHEN", "WHO", "ACTION", "SUBJECT", "WHY"}, rows)
}
