package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"

	"a2aregistry/keys"
	"a2aregistry/verify"
)

// keygen and sign agree on these, so that neither needs a flag.
const (
	defaultKeyFile    = "signing-key.pem"
	defaultKeySetFile = "jwks.json"
)

func (a *app) keygenCommand() *cobra.Command {
	var keyFile, setFile string
	command := &cobra.Command{
		Use:   "keygen",
		Short: "Make a key for signing cards",
		Long: "Make a private key for signing cards, and add its public half to a key set. " +
			"An existing private key is never overwritten, and the keys already in the set stay.",
		Example: "  registry keygen\n  registry keygen --key next-key.pem    # a second key, to rotate to",
		Args:    needs(),
		RunE: func(*cobra.Command, []string) error {
			signer, err := generateKey(keyFile, setFile)
			if err != nil {
				return err
			}
			result := struct {
				verify.KeyRef
				Key  string `json:"key"`
				JWKS string `json:"jwks"`
			}{signer.Key().KeyRef, keyFile, setFile}
			return a.print(result, func() {
				a.printf("Made the key %s.\n", result.ID)
				a.table(nil, [][]string{
					{"  " + keyFile, "secret: keep it out of git and off the web server"},
					{"  " + setFile, "public: serve it at " + keys.WellKnownPath},
				})
				next := "registry sign agent-card.json --domain YOUR-DOMAIN"
				if keyFile != defaultKeyFile {
					next += " --key " + keyFile
				}
				if setFile != defaultKeySetFile {
					next += " --jwks " + setFile
				}
				a.printf("Next: %s\n", next)
			})
		},
	}
	command.Flags().StringVar(&keyFile, "key", defaultKeyFile, "the `FILE` for the private key")
	command.Flags().StringVar(&setFile, "jwks", defaultKeySetFile, "the key set `FILE` to create or add to")
	return command
}

func generateKey(keyFile, setFile string) (*verify.Signer, error) {
	if filepath.Clean(keyFile) == filepath.Clean(setFile) {
		return nil, usagef("--key and --jwks must name different files")
	}
	signer, err := verify.GenerateSigner()
	if err != nil {
		return nil, err
	}
	set, err := os.ReadFile(setFile)
	if errors.Is(err, fs.ErrNotExist) {
		set, err = signer.KeySet().JSON(), nil
	} else if err == nil {
		set, err = verify.AddKey(set, signer.Key())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setFile, err)
	}

	file, err := os.OpenFile(keyFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s already exists; sign with it, or name another file with --key to make a second key", keyFile)
	} else if err != nil {
		return nil, err
	}
	_, err = file.Write(signer.PEM())
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = publish(setFile, set)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(keyFile)) // a key that is in no set is of no use
	}
	return signer, nil
}

// publish replaces a public file in one step, since a web server may be reading it.
func publish(path string, content []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return maybe.WriteFile(path, content, 0o644)
}
