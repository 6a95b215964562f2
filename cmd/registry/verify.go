package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"a2aregistry/card"
	"a2aregistry/inspect"
	"a2aregistry/internal/outbound"
	"a2aregistry/verify"
)

type verifyOptions struct {
	jwks     string
	strict   bool
	networks networks
	caFiles  []string
}

func (a *app) verifyCommand() *cobra.Command {
	var o verifyOptions
	command := &cobra.Command{
		Use:   "verify FILE|DOMAIN|URL",
		Short: "Check a card and its signature, and say what to fix",
		Long: "Check a card and its signature as a registry would, and say what to fix. It needs no server, and for a FILE " +
			"(or - for standard input) no network. The exit code is 0 only if every card found is verified.",
		Example: "  registry verify agent-card.json --jwks jwks.json\n  registry verify acme.com --strict",
		Args:    needs("FILE|DOMAIN|URL"),
		RunE: func(command *cobra.Command, args []string) error {
			reports, err := a.inspect(command.Context(), args[0], o)
			if err != nil {
				return err
			}
			if err := a.printReports(reports); err != nil {
				return err
			}
			if slices.ContainsFunc(reports, func(r inspect.Report) bool { return r.Verdict != verify.Verified }) {
				return exit(exitFailed, nil)
			}
			if o.strict && slices.ContainsFunc(reports, func(r inspect.Report) bool { return len(r.Warnings)+len(r.Uncovered) > 0 }) {
				a.notef("Failed because of --strict: there are warnings or uncovered values.\n")
				return exit(exitFailed, nil)
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.jwks, "jwks", "", "check against the key set in this `FILE`, and not the domain's")
	flags.BoolVar(&o.strict, "strict", false, "also fail on a warning or an uncovered value")
	flags.Var(&o.networks, "allow-network", "a private `CIDR` range where the domain may be (repeatable)")
	flags.StringArrayVar(&o.caFiles, "ca-file", nil, "a PEM `FILE` of certificate authorities to trust (repeatable)")
	return command
}

func (a *app) inspect(ctx context.Context, target string, o verifyOptions) ([]inspect.Report, error) {
	var set verify.KeySet
	if o.jwks != "" {
		var err error
		if set, err = a.readKeySet(o.jwks); err != nil {
			return nil, err
		}
	}
	if namesFile(target) {
		raw, err := a.readText(target, card.MaxBytes)
		if err != nil {
			return nil, err
		}
		report, err := inspect.Document(raw, set)
		if report.Reason == verify.NoKeys && o.jwks == "" {
			report.Reason += "; name the key set with --jwks, or verify the domain"
		}
		return []inspect.Report{report}, err
	}

	roots, err := outbound.LoadRoots(o.caFiles...)
	if err != nil {
		return nil, err
	}
	guard := outbound.New(outbound.Config{AllowNetworks: o.networks, RootCAs: roots})
	defer guard.Close()
	defer a.progress("Fetching cards and keys").stop()
	return inspect.Address(ctx, guard, outbound.Private, target, set, 0)
}

// namesFile tells a file from an address. A mistyped file name must not be
// looked up as a domain, so whatever looks like a path is one.
func namesFile(target string) bool {
	if strings.Contains(target, "://") {
		return false
	}
	if info, err := os.Stat(target); err == nil && !info.IsDir() {
		return true
	}
	host, _, hasPath := strings.Cut(filepath.ToSlash(target), "/")
	if info, err := os.Stat(host); hasPath && err == nil && info.IsDir() {
		return true
	}
	return !strings.ContainsAny(host, ".:") || strings.HasPrefix(host, ".") || strings.EqualFold(filepath.Ext(host), ".json")
}

func (a *app) readKeySet(path string) (verify.KeySet, error) {
	raw, err := a.readUpTo(path, verify.MaxKeySetBytes)
	if err != nil {
		return nil, err
	}
	set, err := verify.ParseKeySet(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return set, nil
}

// reportJSON gives each warning as one line, for a CI log to print.
type reportJSON struct {
	inspect.Report
	Warnings []string `json:"warnings"`
	// Cards holds every report when a domain has several.
	Cards []reportJSON `json:"cards,omitempty"`
}

func newReportJSON(report inspect.Report) reportJSON {
	r := reportJSON{Report: report}
	for _, warning := range report.Warnings {
		r.Warnings = append(r.Warnings, warning.String())
	}
	return r
}

func (a *app) printReports(reports []inspect.Report) error {
	// The top level is the first card that fails, so that it agrees with the exit code.
	failed := slices.IndexFunc(reports, func(r inspect.Report) bool { return r.Verdict != verify.Verified })
	result := newReportJSON(reports[max(failed, 0)])
	if len(reports) > 1 {
		for _, report := range reports {
			result.Cards = append(result.Cards, newReportJSON(report))
		}
	}
	return a.print(result, func() {
		for i, report := range reports {
			if i > 0 {
				a.printf("\n")
			}
			a.printReport(report)
		}
	})
}

func (a *app) printReport(r inspect.Report) {
	line := func(label, text string) {
		if text != "" {
			a.printf("%-10s %s\n", label, text)
		}
	}
	line("Card", r.CardURL)
	line("Error", r.Error)
	if r.Agent == nil {
		return
	}
	line("Agent", r.Agent.Name+" ("+count(len(r.Agent.Skills), "skill")+")")
	line("Verdict", string(r.Verdict)+": "+r.Reason)
	for _, e := range r.Agent.Endpoints {
		coverage := "not signed"
		if r.Covers(e.Pointer) {
			coverage = "signed"
		}
		line("Endpoint", fmt.Sprintf("%s (%s %s, %s)", e.URL, e.Binding, e.Version, coverage))
	}
	for _, pointer := range r.Uncovered {
		line("Uncovered", pointer)
	}
	printWarnings(a.printf, r.Warnings)
}

func printWarnings(printf func(string, ...any), warnings []card.Warning) {
	if len(warnings) > 0 {
		printf("\n%s:\n", count(len(warnings), "warning"))
	}
	for _, w := range warnings {
		printf("  %s: %s\n    Fix: %s\n", cmp.Or(w.Pointer, "the card"), w.Problem, w.Fix)
	}
}
