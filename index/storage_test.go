package index

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func documentsWritten(ix *Index) uint64 { return ix.storage.core.StatsMap()["TotUpdates"].(uint64) }

func TestSyncIndexesOnlyWhatIsBehind(t *testing.T) {
	cfg := Config{Dir: t.TempDir() + "/index"}
	must(t, openWith(t, cfg, office()...).Close())

	agents := office()
	agents[0], agents[1] = specialist("new", "Audit freight receipts"), specialist("weather", "Predict snow")
	ix := openWith(t, cfg, agents...)
	must(t, ix.Apply(agents, nil))
	if written := documentsWritten(ix); written != 2 {
		t.Errorf("%d documents were written, want the new and the changed one", written)
	}
	expect(t, ix, Query{Text: "supplier rain"})
	expect(t, ix, Query{}, "contracts", "new", "tables", "weather")
	expect(t, ix, Query{Text: "snow"}, "weather")
}

func TestOneChangeDoesNotRewriteASmallIndex(t *testing.T) {
	cfg, agents := Config{Dir: t.TempDir() + "/index"}, madeUpAgents(1000)
	must(t, openWith(t, cfg, agents...).Close())
	ix := openWith(t, cfg, agents...)
	must(t, ix.Apply(office(), nil))
	stats := ix.storage.core.StatsMap
	await(t, ix, func(Status) bool {
		now := stats()
		return now["LastMergedEpoch"] == now["CurRootEpoch"] && now["LastPersistedEpoch"] == now["CurRootEpoch"]
	})
	if merged := stats()["TotFileMergeSegments"]; merged != uint64(0) {
		t.Errorf("%v segments were merged", merged)
	}
}

func TestADamagedIndexIsRebuilt(t *testing.T) {
	damages := map[string]func(content []byte) []byte{
		"emptied":   func([]byte) []byte { return nil },
		"cut short": func(content []byte) []byte { return content[:len(content)/2] },
		"overwritten": func(content []byte) []byte {
			for i := len(content) / 4; i < len(content)*3/4; i++ {
				content[i] = 0xa5
			}
			return content
		},
		"removed": nil,
	}
	for _, pattern := range []string{"index_meta.json", "store/root.bolt", "store/*.zap"} {
		for name, damage := range damages {
			t.Run(pattern+" "+name, func(t *testing.T) {
				cfg := Config{Dir: t.TempDir() + "/index"}
				must(t, openWith(t, cfg, office()...).Close())
				paths, err := filepath.Glob(filepath.Join(cfg.Dir, pattern))
				if err != nil || len(paths) == 0 {
					t.Fatalf("nothing to damage: %v", err)
				}
				for _, path := range paths {
					content, err := os.ReadFile(path)
					must(t, errors.Join(err, os.Remove(path)))
					if damage != nil {
						must(t, os.WriteFile(path, damage(content), 0o600))
					}
				}
				ix := openWith(t, cfg, office()...)
				expect(t, ix, Query{Text: "supplier"}, "invoices")
				expect(t, ix, Query{}, "contracts", "invoices", "tables", "weather")
			})
		}
	}
}

func TestAFolderOfOtherFilesIsNotTakenForADamagedIndex(t *testing.T) {
	cfg := Config{Dir: t.TempDir()}
	notes := filepath.Join(cfg.Dir, "notes.txt")
	must(t, os.WriteFile(notes, []byte("mine"), 0o600))
	if _, err := Open(cfg); err == nil || !strings.Contains(err.Error(), "not part of a search index") {
		t.Errorf("Open gave %v", err)
	}
	_, err := os.Stat(notes)
	must(t, err)
}

func TestAnIndexInUseIsNotTakenForADamagedOne(t *testing.T) {
	cfg := Config{Dir: t.TempDir() + "/index"}
	ix := openWith(t, cfg, office()...)
	if _, err := Open(cfg); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("a second Open gave %v", err)
	}
	must(t, ix.Close())
	if written := documentsWritten(openWith(t, cfg, office()...)); written != 0 {
		t.Errorf("%d documents were lost", written)
	}
}

// Bolt maps its file and has checksums on two pages only.
func TestTheLossOfAnyPageOfBlevesDirectoryIsSurvived(t *testing.T) {
	sound := Config{Dir: t.TempDir() + "/index"}
	ix := openWith(t, sound, office()[:1]...)
	must(t, errors.Join(ix.Apply(office(), nil), ix.Close()))
	content, err := os.ReadFile(sound.Dir + "/store/root.bolt")
	must(t, err)
	page := os.Getpagesize()
	for at := 0; at < len(bytes.TrimRight(content, "\x00")); at += page {
		for name, damaged := range map[string][]byte{
			"cut":         content[:at],
			"zeroed":      slices.Concat(content[:at], make([]byte, page), content[at+page:]),
			"overwritten": slices.Concat(content[:at], bytes.Repeat([]byte{0xa5}, page), content[at+page:]),
		} {
			t.Run(fmt.Sprint(name, " at ", at), func(t *testing.T) {
				cfg := Config{Dir: t.TempDir() + "/index"}
				must(t, os.CopyFS(cfg.Dir, os.DirFS(sound.Dir)))
				must(t, os.WriteFile(cfg.Dir+"/store/root.bolt", damaged, 0o600))
				agents := append(office(), specialist("new", "Audit freight receipts"))
				ix := openWith(t, cfg, agents...)
				expect(t, ix, Query{Text: "supplier"}, "invoices")
				must(t, ix.Close())
				if written := documentsWritten(openWith(t, cfg, agents...)); written != 0 {
					t.Errorf("%d documents had not been saved", written)
				}
			})
		}
	}
}

// The list keeps earlier moments too, whose pages Bleve need not read to open it.
func TestADirectoryCutShortOfAnyPageInUseIsNotTrusted(t *testing.T) {
	sound := Config{Dir: t.TempDir() + "/index"}
	for _, agents := range [][]Agent{office()[:1], office(), office()} {
		must(t, openWith(t, sound, agents...).Close())
	}
	db, err := bolt.Open(sound.Dir+"/store/root.bolt", 0, &bolt.Options{ReadOnly: true})
	must(t, err)
	var used int64
	must(t, errors.Join(db.View(func(tx *bolt.Tx) error { used = tx.Size(); return nil }), db.Close()))
	for size := used; size > 0; size -= int64(os.Getpagesize()) {
		dir := t.TempDir() + "/index"
		must(t, os.CopyFS(dir, os.DirFS(sound.Dir)))
		must(t, os.Truncate(dir+"/store/root.bolt", size))
		opened, err := reopen(dir)
		if (err == nil) != (size == used) {
			t.Fatalf("with %d of %d bytes, opening gave %v", size, used, err)
		}
		if err == nil {
			must(t, opened.close())
		}
	}
}
