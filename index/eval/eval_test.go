package eval

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"a2aregistry/index"
	"a2aregistry/internal/embed/embedtest"
)

// The shop's requests are labelled so that keywords find the first at rank 1,
// the second at rank 2, and the others not at all. With or without their
// skills, the second goes to the wrong one with confidence, and the third without.
func runShop(t *testing.T, model index.Model) Report {
	t.Helper()
	set, err := Load("testdata/shop")
	if err != nil {
		t.Fatal(err)
	}
	report, err := Run(t.Context(), set, Options{Model: model, Threshold: index.DefaultThreshold, Progress: func(string, ...any) {}})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestFiguresMatchThoseWorkedOutByHand(t *testing.T) {
	want := Report{
		Skills: 3, Requests: 4, NDCG: (1 + 1/math.Log2(3)) / 4, Recall: 0.5, First: 0.25,
		Threshold: index.DefaultThreshold, Kept: 1, Avoided: 0.5,
	}
	ignored := cmpopts.IgnoreFields(Report{}, "SkillsPerSecond", "Calibration")
	if diff := cmp.Diff(want, runShop(t, nil), ignored, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Error(diff)
	}
}

func TestAModelIsWaitedForAndUsed(t *testing.T) {
	if report := runShop(t, embedtest.Model(t, []string{"drizzle", "rain", "weather"})); report.First < 0.5 {
		t.Errorf("the report is %+v", report)
	}
}

func TestAFaultySetIsRefusedWithItsLine(t *testing.T) {
	const card = `{"name": "A", "skills": [{"id": "s", "name": "S"}]}` + "\n"
	for words, files := range map[string][2]string{
		"cards.jsonl:3: a second card": {card + "\n" + card, ""},
		"has no requests":              {"\ufeff" + card, "\r\n"},
		`queries.jsonl:1: no card named "A" has a skill with the id "t"`: {card, `{"query": "q", "relevant": [{"agent": "A", "skill": "t"}]}`},
		`queries.jsonl:1: it needs a "query"`:                            {card, `{"text": "q"}`},
		"queries.jsonl:1: it is not UTF-8":                               {card, "{\"query\": \"caf\xe9\"}"},
	} {
		dir := t.TempDir()
		for i, name := range []string{CardsFile, RequestsFile} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(files[i]), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
