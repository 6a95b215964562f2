package main

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"a2aregistry/api/rest"
	"a2aregistry/catalog"
	"a2aregistry/internal/client"
	"a2aregistry/internal/problem"
)

func (a *app) reviewCommand() *cobra.Command {
	var limit int
	command := &cobra.Command{
		Use:               "review [ID]",
		Short:             "List what waits for an admin, and approve or reject it",
		Long:              "List what is pending or held. With an agent's ID, show what would change, and the commands that approve or reject exactly that.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeReviews(),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			if len(args) == 0 || args[0] == "list" {
				return a.listReviews(ctx, c, limit)
			}
			var review catalog.Review
			if err := c.Get(ctx, client.Path("/v1/review/%s", args[0]), &review); err != nil {
				return err
			}
			return a.print(review, func() { a.printReview(review) })
		}),
	}
	command.Flags().IntVar(&limit, "limit", 100, "list at most `N`; 0 is all")
	command.AddCommand(
		a.rulingCommand("approve", "Make a revision live and pin its keys"),
		a.rulingCommand("reject", "Keep a revision out, however often it is fetched"),
	)
	return command
}

func (a *app) completeReviews() cobra.CompletionFunc {
	return a.completeWith(func(ctx context.Context, c *client.Client) (ids []string, err error) {
		var page catalog.ReviewPage
		err = c.Get(ctx, "/v1/review?limit="+strconv.Itoa(catalog.MaxReviewPage), &page)
		for _, review := range page.Reviews {
			ids = append(ids, review.AgentID+"\t"+review.Name)
		}
		return ids, err
	})
}

func (a *app) listReviews(ctx context.Context, c *client.Client, limit int) error {
	var all catalog.ReviewPage
	err := eachPage(limit, catalog.MaxReviewPage, func(cursor, size string) (int, string, error) {
		var page catalog.ReviewPage
		err := c.Get(ctx, client.Query("/v1/review", url.Values{"cursor": {cursor}, "limit": {size}}), &page)
		all = catalog.ReviewPage{Reviews: append(all.Reviews, page.Reviews...), Total: page.Total, Next: page.Next}
		return len(page.Reviews), page.Next, err
	})
	if err != nil {
		return err
	}
	return a.print(all, func() {
		if len(all.Reviews) == 0 {
			a.notef("Nothing waits for review.\n")
			return
		}
		var rows [][]string
		for _, review := range all.Reviews {
			why := review.Reason
			for _, flag := range review.Flags {
				why = "[" + string(flag.Kind) + "] " + why
			}
			rows = append(rows, []string{review.AgentID, review.Kind, string(review.Verdict), when(review.Since, ""), why})
		}
		a.table([]string{"AGENT", "KIND", "VERDICT", "SINCE", "WHY"}, rows)
		a.noteMore(len(rows), all.Total)
		a.notef("See what would change with: registry review AGENT\n")
	})
}

func (a *app) printReview(review catalog.Review) {
	a.printf("%s (%s), %s since %s\n", review.AgentID, review.Name, review.Kind, when(review.Since, ""))
	a.printf("Why:      %s\n", review.Reason)
	a.printf("Verdict:  %s\n", withReason(string(review.Verdict), review.VerdictReason))
	a.printf("Card:     %s\n", review.CardURL)
	a.printf("Revision: %s\n", review.Revision)
	if review.LiveRevision != "" {
		a.printf("Replaces: %s (%s)\n", review.LiveRevision, review.State)
	}
	for _, flag := range review.Flags {
		a.printf("Flag:     %s\n", flag.Message)
	}
	for _, warning := range review.Warnings {
		a.printf("Warning:  %s\n", warning)
	}
	a.printf("\n")
	a.printDiff(review.Diff)
	a.printf("\n")
	if review.Approvable {
		a.printf("registry review approve %s %s -m COMMENT\n", review.AgentID, review.Evidence)
	}
	a.printf("registry review reject %s %s -m COMMENT\n", review.AgentID, review.Evidence)
}

func (a *app) printDiff(diff catalog.Diff) {
	if len(diff.Differences) == 0 {
		a.printf("No differences.\n")
	}
	for _, difference := range diff.Differences {
		a.printf("%s\n", difference.Field)
		if difference.Before != "" {
			a.printf("  - %s\n", difference.Before)
		}
		if difference.After != "" {
			a.printf("  + %s\n", difference.After)
		}
	}
	if diff.Omitted > 0 {
		a.printf("There are %d more. Read the card with: registry agents card ID --revision REVISION\n", diff.Omitted)
	}
}

func (a *app) rulingCommand(verb, short string) *cobra.Command {
	var ruling rest.Ruling
	command := &cobra.Command{
		Use:   verb + " ID REVISION",
		Short: short,
		Long: short + ". REVISION is a revision's whole id, or the evidence that \"registry review ID\" prints. " +
			"The evidence also names who signed the card, so the command fails if it has been signed anew since.",
		Args:              needs("ID", "REVISION"),
		ValidArgsFunction: a.completeReviews(),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			var review catalog.Review
			err := c.Get(ctx, client.Path("/v1/review/%s", args[0]), &review)
			if refusal, ok := errors.AsType[*problem.Problem](err); err != nil && (!ok || refusal.Status != http.StatusNotFound) {
				return err
			}
			if ruling.Revision = args[1]; args[1] == review.Evidence {
				ruling.Revision, ruling.Evidence = review.Revision, review.Evidence
			}
			return a.decideOn(ctx, c, http.MethodPost, args[0], verb, ruling)
		}),
	}
	command.Flags().StringVarP(&ruling.Comment, "comment", "m", "", "`TEXT` for the audit log")
	return command
}
