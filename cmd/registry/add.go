package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/domainlist"
)

type addOptions struct {
	file, column    string
	approve, noWait bool
}

func (a *app) addCommand() *cobra.Command {
	var options addOptions
	command := &cobra.Command{
		Use:   "add DOMAIN|URL...",
		Short: "Register domains, or single cards by their URLs",
		Long: "Register a domain and crawl it for agents. The URL of a card registers that card alone. " +
			"Adding one again changes nothing. The exit code is 1 if any gave no card.",
		Example: "  registry add acme.example\n  registry add https://host.example/team/card.json --approve\n  registry add --file partners.csv",
		Args: func(_ *cobra.Command, args []string) error {
			if (len(args) == 0) == (options.file == "") {
				return usagef("give a domain or a card's URL, or else a list with --file")
			}
			return nil
		},
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) (err error) {
			if len(args) == 1 {
				return a.addOne(ctx, c, args[0], options)
			}
			var rows []domainlist.Row
			for i, arg := range args {
				rows = append(rows, domainlist.Row{Line: i + 1, Text: arg})
			}
			if options.file != "" {
				if rows, err = a.readDomainList(options); err != nil {
					return err
				}
			}
			return a.addMany(ctx, c, rows, options)
		}),
	}
	command.Flags().StringVarP(&options.file, "file", "f", "", "read a list or CSV table from `FILE` (- is standard input)")
	command.Flags().StringVar(&options.column, "column", "", "the table's `COLUMN` of domains, by heading or number")
	command.Flags().BoolVar(&options.approve, "approve", false, "approve what the first crawl finds, even if it is unsigned")
	command.Flags().BoolVar(&options.noWait, "no-wait", false, "return once registered, without waiting for the crawl")
	return command
}

func (a *app) addOne(ctx context.Context, c *client.Client, typed string, options addOptions) error {
	var domain rest.DomainDetail
	progress := a.progress("Crawling %s", typed)
	err := c.Post(ctx, "/v1/domains?wait="+strconv.FormatBool(!options.noWait), map[string]any{"domain": typed, "approve": options.approve}, &domain)
	progress.stop()
	if err != nil {
		return err
	}
	if !domain.New && !a.json {
		a.notef("It was registered before. To crawl it now: registry domains refresh %s\n", domain.ID)
		if options.approve && domain.States["pending"] > 0 {
			a.notef("--approve covers only a first crawl, so it approved none of its pending agents.\n")
		}
	}
	return a.printCrawled(domain)
}

func (a *app) readDomainList(options addOptions) ([]domainlist.Row, error) {
	input, err := a.open(options.file)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	rows, err := domainlist.Read(input, options.column)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", options.file, err)
	}
	return rows, nil
}
