package main

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"a2aregistry/index"
	"a2aregistry/index/eval"
	"a2aregistry/internal/embed"
)

func (a *app) evalCommand() *cobra.Command {
	var spec string
	var models embed.Options
	var options eval.Options
	var floor float64
	command := &cobra.Command{
		Use:   "eval FOLDER",
		Short: "Measure search on your own cards and labelled requests",
		Long: `Measure search on your own cards and labelled requests. It needs no server.

FOLDER holds ` + eval.CardsFile + `, with a card on each line, and ` + eval.RequestsFile + `, with lines like
  {"query": "Will it rain?", "relevant": [{"agent": "CARD NAME", "skill": "SKILL ID"}]}`,
		Example: "  registry eval ./labelled --embedding multilingual --min-ndcg 0.7",
		Args:    needs("FOLDER"),
		RunE: func(command *cobra.Command, args []string) error {
			set, err := eval.Load(args[0])
			if err != nil {
				return err
			}
			models.APIKey, models.Log = a.getenv("REGISTRY_EMBEDDING_KEY"), slog.New(slog.NewTextHandler(a.stderr, nil))
			if model, err := embed.Open(command.Context(), spec, models); err == nil {
				options.Model = model
			} else if !errors.Is(err, embed.ErrOff) {
				return err
			}
			progress := a.progress("Indexing")
			options.Progress = progress.update
			report, err := eval.Run(command.Context(), set, options)
			progress.stop()
			if err != nil {
				return err
			}
			if err := a.print(report, func() { a.printEvaluation(report) }); err != nil || report.NDCG >= floor {
				return err
			}
			return fmt.Errorf("nDCG@5 is %.3f, below %v", report.NDCG, floor)
		},
	}
	flags := command.Flags()
	flags.StringVar(&spec, "embedding", embed.Default, "the `MODEL`, as for serve")
	flags.StringVar(&models.CacheDir, "model-cache", "", "the `FOLDER` for downloaded models, as for serve")
	flags.Float64Var(&options.Threshold, "threshold", index.DefaultThreshold, "the `CONFIDENCE` that a delegation needs")
	flags.Float64Var(&floor, "min-ndcg", 0, "fail if nDCG@5 is below this `VALUE`")
	return command
}

func (a *app) printEvaluation(r eval.Report) {
	a.printf("%s, indexed at %.0f a second; %s\n\n", count(r.Skills, "skill"), r.SkillsPerSecond, count(r.Requests, "request"))
	a.printf("nDCG@5       %.3f\nRecall@5     %.3f\nPrecision@1  %.3f\n\n", r.NDCG, r.Recall, r.First)
	if !slices.ContainsFunc(r.Calibration, func(band eval.Band) bool { return band.Hits > 0 }) {
		a.printf("No request found a skill, so there is no delegation for a threshold to judge.\n")
		return
	}
	a.printf("With each request tried with and without its relevant skills, a threshold of %v\n", r.Threshold)
	a.printf("keeps %.1f%% of the right delegations and avoids %.1f%% of the wrong ones.\n\n", 100*r.Kept, 100*r.Avoided)
	var rows [][]string
	for _, band := range r.Calibration {
		if band.Hits > 0 {
			rows = append(rows, []string{
				fmt.Sprintf("%.1f to %.1f", band.From, band.To), fmt.Sprint(band.Hits),
				fmt.Sprintf("%.0f%%", 100*float64(band.Right)/float64(band.Hits)),
			})
		}
	}
	a.table([]string{"CONFIDENCE", "FIRST HITS", "RIGHT"}, rows)
}
