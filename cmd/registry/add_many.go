package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/domainlist"
	"a2aregistry/internal/period"
	"a2aregistry/internal/problem"
)

// An import is sent in small parts, many at a time, so that progress is smooth
// and a slow domain holds up the report of few others.
const (
	importPart     = 32
	importParallel = 16
	importRetries  = 10
)

// importedRow is the report on one row of an import.
type importedRow struct {
	Line  int    `json:"line"`
	Input string `json:"input"`
	// Result is added, known, refused, skipped, or unsent if the import broke off.
	Result string       `json:"result"`
	Error  string       `json:"error,omitempty"`
	Domain *rest.Domain `json:"domain,omitempty"`
}

func (a *app) addMany(ctx context.Context, c *client.Client, rows []domainlist.Row, options addOptions) error {
	report := make([]importedRow, len(rows))
	var valid []*importedRow
	for i, row := range rows {
		report[i] = importedRow{Line: row.Line, Input: row.Text, Result: "unsent", Error: row.Problem}
		switch {
		case row.Skipped:
			report[i].Result = "skipped"
		case row.Problem != "":
			report[i].Result = "refused"
		default:
			valid = append(valid, &report[i])
		}
	}
	progress := a.progress("0 of %d done", len(valid))
	var done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(importParallel)
	for part := range slices.Chunk(valid, importPart) {
		group.Go(func() error {
			if err := importRows(ctx, c, part, options); err != nil {
				return err
			}
			progress.update("%d of %d done", done.Add(int64(len(part))), len(valid))
			return nil
		})
	}
	err := group.Wait()
	progress.stop()
	if err != nil && (done.Load() == 0 || a.json) {
		return err
	}
	return errors.Join(err, a.printImport(report))
}

func importRows(ctx context.Context, c *client.Client, rows []*importedRow, options addOptions) error {
	request := rest.DomainImport{Approve: options.approve}
	for _, row := range rows {
		request.Domains = append(request.Domains, row.Input)
	}
	var reply rest.ImportedDomains
	for tries := 0; ; tries++ {
		err := c.Post(ctx, "/v1/imports?wait="+strconv.FormatBool(!options.noWait), request, &reply)
		if err == nil {
			break
		}
		busy, ok := errors.AsType[*problem.Problem](err)
		if !ok || busy.Status != http.StatusTooManyRequests || tries == importRetries {
			return err
		}
		if !period.Sleep(ctx, max(busy.RetryAfter, time.Second)) {
			return ctx.Err()
		}
	}
	if len(reply.Results) != len(rows) {
		return fmt.Errorf("the registry answered for %d domains of %d", len(reply.Results), len(rows))
	}
	for i, result := range reply.Results {
		row := rows[i]
		row.Result, row.Error, row.Domain = "refused", result.Error, result.Domain
		if result.Domain == nil {
			continue
		}
		if row.Result = "known"; result.New {
			row.Result = "added"
		}
		if !result.Domain.Crawling {
			row.Error = result.Domain.Error
		}
	}
	return nil
}

func (a *app) printImport(report []importedRow) error {
	var table [][]string
	totals, failed := map[string]int{}, false
	for _, row := range report {
		name, detail := row.Input, row.Error
		totals[row.Result]++
		failed = failed || row.Error != ""
		switch {
		case row.Domain != nil && row.Error != "":
			name = row.Domain.URL
			totals["without a card"]++
		case row.Domain != nil:
			name, detail = row.Domain.URL, domainSummary(*row.Domain)
		}
		table = append(table, []string{strconv.Itoa(row.Line), fmt.Sprintf("%.60s", name), row.Result, detail})
	}
	err := a.print(map[string]any{"rows": report}, func() {
		a.table([]string{"LINE", "DOMAIN", "RESULT", "DETAIL"}, table)
		a.notef("%s: %s.\n", count(len(report), "row"), tally(totals))
	})
	if err == nil && failed {
		return exit(exitFailed, nil)
	}
	return err
}
