package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"a2aregistry/card"
	"a2aregistry/crawler"
	"a2aregistry/inspect"
	"a2aregistry/keys"
	"a2aregistry/verify"
)

// maxKeyFileBytes is several times the PEM of the largest RSA key that is accepted.
const maxKeyFileBytes = 64 << 10

type signOptions struct {
	keyFiles               []string
	jwks, domain, jku, out string
	replace                bool
}

// signing is what sign reports.
type signing struct {
	reportJSON
	File    string            `json:"file"`
	Clients []verify.Coverage `json:"clients"`
	// Stale names keys whose signatures were kept but do not verify.
	Stale []string `json:"stale"`
}

func (a *app) signCommand() *cobra.Command {
	var o signOptions
	command := &cobra.Command{
		Use:   "sign FILE",
		Short: "Sign a card so that registries and every official SDK verify it",
		Long: "Sign a card so that registries and the Go, Python and JavaScript SDKs verify it. Only its signatures and " +
			"its indentation change. Other keys' signatures stay, which is how a key is rotated without an outage.",
		Example: "  registry sign agent-card.json --domain acme.com\n" +
			"  registry sign agent-card.json --key signing-key.pem --key next-key.pem   # during a rotation\n" +
			"  registry sign agent-card.json --key next-key.pem --replace               # at its end",
		Args: needs("FILE"),
		RunE: func(command *cobra.Command, args []string) error {
			if _, err := os.Stat(o.jwks); err != nil && !command.Flags().Changed("jwks") {
				o.jwks = ""
			}
			o.out = cmp.Or(o.out, args[0])
			isOut := func(file string) bool { return sameFile(file, o.out) }
			if o.out != args[0] && (isOut(o.jwks) || slices.ContainsFunc(o.keyFiles, isOut)) {
				return usagef("--out would overwrite %s, which holds keys", o.out)
			}
			return a.sign(args[0], o)
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&o.keyFiles, "key", []string{defaultKeyFile}, "a private key `FILE`, or - for standard input (repeatable)")
	flags.StringVar(&o.jwks, "jwks", defaultKeySetFile, "the key set `FILE` that will be served, to check the result against")
	flags.StringVar(&o.domain, "domain", "", "the `DOMAIN` that serves the card, so that the signatures can name its key set")
	flags.StringVar(&o.jku, "jku", "", "the `URL` of the key set, if it is not at "+keys.WellKnownPath)
	command.MarkFlagsMutuallyExclusive("domain", "jku")
	flags.StringVarP(&o.out, "out", "o", "", "write to this `FILE`, or - for standard output, and not in place")
	flags.BoolVar(&o.replace, "replace", false, "remove the signatures of all other keys")
	return command
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, secondErr := os.Stat(b)
	return err == nil && secondErr == nil && os.SameFile(first, second)
}

func (a *app) sign(path string, o signOptions) error {
	origin, keyURL, err := keyLocation(o)
	if err != nil {
		return err
	}
	signers, published, err := a.readSigners(o)
	if err != nil {
		return err
	}
	raw, err := a.readUpTo(path, card.MaxBytes)
	if err == nil && o.replace {
		raw, err = verify.Unsign(raw)
	}
	if err != nil {
		return err
	}
	for _, signer := range signers {
		if raw, err = signer.Sign(raw, keyURL); err != nil {
			return err
		}
	}
	result, err := describeSigning(raw, published)
	if err != nil {
		return err
	}
	result.File = o.out

	if o.out == "-" {
		printSigning(a.notef, result, o, origin, keyURL)
		_, err = a.stdout.Write(raw)
	} else if err = publish(o.out, raw); err == nil {
		err = a.print(result, func() { printSigning(a.printf, result, o, origin, keyURL) })
	}
	if err == nil && result.Verdict != verify.Verified {
		return exit(exitFailed, nil)
	}
	return err
}

// keyLocation returns the origin that serves the card, and the jku if one is known.
func keyLocation(o signOptions) (origin, keyURL string, err error) {
	if o.domain == "" && o.jku == "" {
		return "https://YOUR-DOMAIN", "", nil
	}
	target, err := crawler.ParseTarget(cmp.Or(o.domain, o.jku))
	switch {
	case err != nil, o.jku != "" && !target.SingleCard():
		return "", "", usagef("--domain takes a domain such as acme.com, and --jku the URL of a key set; not %q", cmp.Or(o.domain, o.jku))
	case o.jku != "":
		return target.Origin, target.URL, nil
	default:
		return target.Origin, target.Origin + keys.WellKnownPath, nil
	}
}

// readSigners also returns the keys to check the result against.
func (a *app) readSigners(o signOptions) (signers []*verify.Signer, published verify.KeySet, err error) {
	if o.jwks != "" {
		if published, err = a.readKeySet(o.jwks); err != nil {
			return nil, nil, err
		}
	}
	for _, file := range o.keyFiles {
		encoded, err := a.readText(file, maxKeyFileBytes)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil, fmt.Errorf("%w; make a key with `registry keygen`, or name yours with --key", err)
		} else if err != nil {
			return nil, nil, err
		}
		signer, err := verify.ParseSigner(encoded)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", file, err)
		}
		if o.jwks == "" {
			published = append(published, signer.Key())
		}
		listed, ok := signer.As(published)
		if !ok {
			return nil, nil, fmt.Errorf("the key in %s is not in %s with a kid, so nobody could verify the card; add it:\n%s", file, o.jwks, signer.KeySet().JSON())
		}
		signers = append(signers, listed)
	}
	return signers, published, nil
}

func describeSigning(signed []byte, published verify.KeySet) (signing, error) {
	report, err := inspect.Document(signed, published)
	if err != nil {
		return signing{}, err
	}
	result := signing{reportJSON: newReportJSON(report)}
	for _, hint := range verify.Hints(signed) {
		if !slices.ContainsFunc(report.Signers, func(k verify.KeyRef) bool { return k.ID == hint.KeyID }) {
			result.Stale = append(result.Stale, hint.KeyID)
		}
	}
	result.Clients, err = verify.ClientCoverage(signed)
	return result, err
}

func printSigning(printf func(string, ...any), s signing, o signOptions, origin, keyURL string) {
	printf("%s is %s: %s\n\nWhat each SDK checks:\n", s.Agent.Name, s.Verdict, s.Reason)
	for _, c := range s.Clients {
		switch {
		case c.Problem != "":
			printf("  %-33s cannot verify, because %s\n", c.Client, c.Problem)
		case len(c.Uncovered) > 0:
			printf("  %-33s all but %s\n", c.Client, strings.Join(c.Uncovered, ", "))
		default:
			printf("  %-33s everything\n", c.Client)
		}
	}
	printWarnings(printf, s.Report.Warnings)
	for _, kid := range s.Stale {
		printf("\nThe card also has a signature by %q that does not verify with the keys at hand.\n"+
			"If the card has changed, sign with that key too; if the key is retired, use --replace.\n", kid)
	}
	printf("\nServe these two files as they are:\n")
	printf("  %s/.well-known/agent-card.json  <-  %s\n", origin, s.File)
	printf("  %s  <-  %s\n", cmp.Or(keyURL, origin+keys.WellKnownPath), cmp.Or(o.jwks, "your key set"))
	printf("Then check them: registry verify %s\n", strings.TrimPrefix(origin, "https://"))
	if keyURL == "" {
		printf("Clients that find keys by the signature's jku need it named: sign with --domain.\n")
	}
}
