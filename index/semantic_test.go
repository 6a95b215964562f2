package index

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"a2aregistry/internal/embed"
	"a2aregistry/internal/embed/embedtest"
	"a2aregistry/store/storetest"
)

// watchedModel counts the skills that it embeds, and fails on request.
type watchedModel struct {
	Model
	skills                  atomic.Int64
	failSkills, failQueries atomic.Bool
}

func watch(t *testing.T, synonyms ...string) *watchedModel {
	return &watchedModel{Model: embedtest.Model(t, synonyms)}
}

func (m *watchedModel) Embed(ctx context.Context, role embed.Role, texts []string) ([][]float32, error) {
	skills := role == embed.Document && texts[0] != landmarks()[0]
	if skills && m.failSkills.Load() || role == embed.Query && m.failQueries.Load() {
		return nil, errors.New("too many requests")
	}
	if slices.Contains(texts, "refused") {
		return nil, errors.New("the text was refused")
	}
	if skills {
		m.skills.Add(int64(len(texts) / 2))
	}
	return m.Model.Embed(ctx, role, texts)
}

func expectFirst(t *testing.T, ix *Index, text, want string, semantic bool) Hit {
	t.Helper()
	result := find(t, ix, Query{Text: text})
	if len(result.Hits) == 0 || result.Hits[0].AgentID != want || result.Semantic != semantic {
		t.Fatalf("%q found %v (semantic: %v), want %s first", text, agentsOf(result), result.Semantic, want)
	}
	return result.Hits[0]
}

func TestKeywordSearchWorksWhileTheModelLoadsFailsAndRecovers(t *testing.T) {
	model, outcomes := watch(t, "drizzle", "rain", "weather"), make(chan error)
	ix := openRunning(t, Config{LoadModel: func(ctx context.Context) (Model, error) {
		select {
		case err := <-outcomes:
			return model, err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}}, office()...)
	if status := ix.Status(); status.Semantic != Loading || status.Pending != 4 {
		t.Errorf("the status is %+v", status)
	}
	expectFirst(t, ix, "rain", "weather", false)
	expect(t, ix, Query{Text: "drizzle"})

	outcomes <- errors.New("no network")
	await(t, ix, func(s Status) bool { return s.Semantic == Failed && s.Error == "no network" && s.Pending == 0 })
	expectFirst(t, ix, "rain", "weather", false)

	outcomes <- nil
	await(t, ix, settled)
	if why := expectFirst(t, ix, "drizzle", "weather", true).Why; !strings.HasPrefix(why.Summary, "is related in meaning") {
		t.Errorf("the reason is %+v", why)
	}
}

func TestASkillWithoutItsVectorYetCanBeFoundAndTrusted(t *testing.T) {
	model := watch(t, "drizzle", "rain")
	ix := openEmbedded(t, Config{}, model, office()...)
	model.failSkills.Store(true)
	must(t, ix.Apply([]Agent{specialist("freight", "Audit freight receipts")}, nil))
	await(t, ix, func(s Status) bool { return s.Semantic == Ready && s.Pending == 1 && s.Error != "" })
	if hit := expectFirst(t, ix, "audit these freight receipts", "freight", true); hit.Confidence < DefaultThreshold {
		t.Errorf("the confidence is %v", hit.Confidence)
	}
	model.failSkills.Store(false)
	await(t, ix, func(s Status) bool { return settled(s) && s.Error == "" })
}

func TestATextThatTheModelRefusesHoldsUpNoOther(t *testing.T) {
	model := watch(t, "drizzle", "rain")
	ix := openRunning(t, Config{LoadModel: func(context.Context) (Model, error) { return model, nil }}, office()[0], specialist("refused", ""))
	await(t, ix, func(s Status) bool { return s.Semantic == Ready && s.Pending == 1 })
}

func TestAScriptThatTheModelCannotReadIsSearchedByKeyword(t *testing.T) {
	inEachMode(t, func(t *testing.T, model Model) {
		ix := openEmbedded(t, Config{}, model, append(office(), specialist("lunch", "팀의 점심을 주문합니다"))...)
		expectFirst(t, ix, "점심 주문해줘", "lunch", false)
		expect(t, ix, Query{Text: "내일 날씨 알려줘"})
		expectFirst(t, ix, "forecast the rain in 서울", "weather", model != nil)
	})
}

func TestASearchFallsBackToKeywordsWhenTheModelFails(t *testing.T) {
	model := watch(t, "drizzle", "rain")
	ix := openEmbedded(t, Config{}, model, office()...)
	model.failQueries.Store(true)
	expectFirst(t, ix, "rain", "weather", false)
}

func TestVectorsAreStoredByContentAndModel(t *testing.T) {
	db := storetest.Open(t)
	embedded := func(model *watchedModel, agents ...Agent) (*Index, int64) {
		// The folder is new each time, so only the database can spare the work.
		ix := openEmbedded(t, Config{DB: db}, model, agents...)
		return ix, model.skills.Swap(0)
	}
	first, second := watch(t, "drizzle", "rain", "weather"), watch(t, "drizzle", "legal", "contracts")
	if _, count := embedded(first, append(office(), trades(3)...)...); count != 10 {
		t.Errorf("%d skills were embedded, want one for each of 10 contents", count)
	}
	ix, count := embedded(first, office()...)
	if count != 0 {
		t.Errorf("a restart embedded %d skills", count)
	}
	expectFirst(t, ix, "drizzle", "weather", true)

	revised := office()[1]
	revised.Revision = "a new icon"
	must(t, ix.Apply([]Agent{revised}, nil))
	if status := ix.Status(); status.Pending != 0 {
		t.Errorf("an unchanged skill lost its vector: %+v", status)
	}

	if ix, count = embedded(second, office()...); count != 4 {
		t.Errorf("another model embedded %d skills, want all 4", count)
	}
	expectFirst(t, ix, "drizzle", "contracts", true)
}

func TestOnlyOldUnusedVectorsAreSwept(t *testing.T) {
	cfg, model := Config{DB: storetest.Open(t)}, watch(t, "drizzle", "rain")
	ix := openEmbedded(t, cfg, model, office()...)
	must(t, ix.Apply(nil, []string{"weather"}))
	for _, test := range []struct {
		age  time.Duration
		lost int64
	}{{vectorLifetime / 2, 0}, {2 * vectorLifetime, 1}} {
		must(t, ix.semantic.sweep(t.Context(), ix.current(), time.Now().Add(test.age)))
		model.skills.Store(0)
		openEmbedded(t, cfg, model, office()...)
		if lost := model.skills.Load(); lost != test.lost {
			t.Errorf("after %v, %d vectors were lost, want %d", test.age, lost, test.lost)
		}
	}
}

func TestTheDefaultModelFindsSkillsWithoutASharedWord(t *testing.T) {
	ix := openEmbedded(t, Config{}, embedtest.Real(t, embed.Default), office()...)
	expectFirst(t, ix, "Do I need an umbrella tomorrow?", "weather", true)
	expectFirst(t, ix, "Somewhere to have dinner tonight", "tables", true)
}

func TestTheMultilingualModelFindsAnEnglishSkillFromKorean(t *testing.T) {
	ix := openEmbedded(t, Config{}, embedtest.Real(t, embed.Multilingual), office()...)
	expectFirst(t, ix, "내일 서울 날씨가 어때요?", "weather", true)
}

func TestARequestIsNotAboutKoreanForBeingInKorean(t *testing.T) {
	ix := openEmbedded(t, Config{}, embedtest.Real(t, embed.Multilingual), trades(1)...)
	expectFirst(t, ix, "내일 서울 날씨 알려줘", "weather-0", true)
	expectFirst(t, ix, "식당 예약해줘", "tables-0", true)
	checkDelegations(t, ix, map[string]string{"계약서를 번역해 주세요": "contracts", "노래 불러줘": ""})
}
