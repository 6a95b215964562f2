package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"a2aregistry/wire"
)

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, entry := range entries {
		content, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		files[entry.Name()] = string(content)
	}
	return files
}

func TestArtifactsAreSavedWholeUnderSafeNamesAndReplaceNothing(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	file := func(name, content string) wire.Part { return wire.FilePart(name, "", []byte(content)) }
	_, err := saveArtifacts(dir, []wire.Artifact{
		{Name: "notes", Parts: []wire.Part{wire.TextPart("one "), wire.TextPart("two\x1b"), wire.DataPart(wire.Raw(`9007199254740993`))}},
		{Parts: []wire.Part{file("../../.bashrc", "a"), file("", "b"), file(`C:\x\NUL.txt`, "c"), file("-rf $(x)\u202e.pdf", "d"), file("보고서.csv", "e")}},
		{Parts: []wire.Part{wire.URLPart("link", "", "https://example.com/x")}},
	})
	want := map[string]string{
		"notes.txt": "mine", "notes-2.txt": "one two\x1b", "notes.json": "9007199254740993\n",
		"bashrc": "ab", "artifact-NUL.txt": "c", "rf___x__.pdf": "d", "보고서.csv": "e",
	}
	if diff := cmp.Diff(want, filesIn(t, dir)); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestATranscriptShowsEachThingOnceAndKeepsTheTerminalSafe(t *testing.T) {
	var screen strings.Builder
	script := (&app{stdout: &screen, stderr: &screen}).transcript()
	artifact := func(texts ...string) wire.Artifact {
		a := wire.Artifact{ID: "1", Name: "poem\x1b[2J"}
		for _, text := range texts {
			a.Parts = append(a.Parts, wire.TextPart(text))
		}
		return a
	}
	working := wire.Status{State: wire.StateWorking}
	for _, event := range []wire.Event{
		{Status: &wire.StatusUpdate{Status: working}},
		{Artifact: &wire.ArtifactUpdate{Artifact: artifact("ro")}},
		{Artifact: &wire.ArtifactUpdate{Artifact: artifact("ses"), Append: true}},
		{Task: &wire.Task{Status: working, Artifacts: []wire.Artifact{artifact("ro", "ses", "\a")}}},
		{Artifact: &wire.ArtifactUpdate{Artifact: artifact("violets")}},
		{Status: &wire.StatusUpdate{Status: wire.Status{State: wire.StateCompleted}}},
	} {
		script.show(event)
	}
	const want = "[working]\n[artifact] poem\\x1b[2J\nroses\\a\n[artifact] poem\\x1b[2J\nviolets\n[completed]\n"
	if screen.String() != want {
		t.Errorf("showed\n%s", screen.String())
	}
}
