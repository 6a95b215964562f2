package corpus

import (
	"reflect"
	"strings"
	"testing"
)

func TestASeedAlwaysGivesTheSameSkillsAndAnotherGivesOthers(t *testing.T) {
	if !reflect.DeepEqual(Skills(1, 7, 10), Skills(1, 7, 10)) {
		t.Error("one seed gave two sets of skills")
	}
	if reflect.DeepEqual(Skills(1, 7, 10), Skills(2, 7, 10)) || reflect.DeepEqual(Skills(1, 7, 10), Skills(1, 8, 10)) {
		t.Error("another seed or agent gave the same skills")
	}
}

func TestNoRequestRepeatsSoNoCacheOfAnswersCouldHelp(t *testing.T) {
	w, seen := New(1, 0), map[string]bool{}
	for range 20_000 {
		request := w.Request()
		if seen[request] || len(strings.Fields(request)) != RequestWords {
			t.Fatalf("got %q, again or at the wrong length", request)
		}
		seen[request] = true
	}
}
