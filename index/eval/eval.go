package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"a2aregistry/index"
	"a2aregistry/internal/period"
)

const (
	// depth is how many hits are judged: what a caller or a model reads.
	depth = 5
	// bands split confidence into ranges whose hits are judged together.
	bands        = 5
	pollInterval = 20 * time.Millisecond
)

// Report is how well search did on a set.
type Report struct {
	Skills   int `json:"skills"`
	Requests int `json:"requests"`
	// SkillsPerSecond is the speed of indexing, with embedding if there is a model.
	SkillsPerSecond float64 `json:"skillsPerSecond"`

	NDCG   float64 `json:"ndcgAt5"`
	Recall float64 `json:"recallAt5"`
	// First is the share of requests whose first hit is relevant.
	First float64 `json:"precisionAt1"`

	// The rest judges first hits when half of the requests have lost all their
	// relevant skills. Each is tried both ways, so nothing depends on which half.
	// Kept is the share of the right ones that reach the threshold, and Avoided
	// the share of the wrong ones that do not.
	Threshold   float64 `json:"threshold"`
	Kept        float64 `json:"rightKept"`
	Avoided     float64 `json:"wrongAvoided"`
	Calibration []Band  `json:"calibration"`
}

// Band counts the first hits in a range of confidence, and those that were right.
type Band struct {
	From  float64 `json:"from"`
	To    float64 `json:"to"`
	Hits  int     `json:"hits"`
	Right int     `json:"right"`
}

// Options say how to run a set.
type Options struct {
	// Model is nil for keywords alone.
	Model     index.Model
	Threshold float64
	// Progress is told what is being done.
	Progress func(format string, args ...any)
}

// Run indexes the set in a temporary folder and searches for each request.
func Run(ctx context.Context, set *Set, options Options) (report Report, err error) {
	dir, err := os.MkdirTemp("", "registry-eval-")
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	cfg := index.Config{Dir: filepath.Join(dir, index.DirName)}
	if options.Model != nil {
		cfg.LoadModel = func(context.Context) (index.Model, error) { return options.Model, nil }
	}
	ix, err := index.Open(cfg)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, ix.Close()) }()
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { ix.Run(ctx) })

	began := time.Now()
	if err := build(ctx, ix, set, options); err != nil {
		return report, err
	}
	report = Report{Skills: ix.Status().Skills, Requests: len(set.Requests), Threshold: options.Threshold}
	report.SkillsPerSecond = float64(report.Skills) / time.Since(began).Seconds()
	return report, report.measure(ctx, ix, set.Requests, options)
}

func build(ctx context.Context, ix *index.Index, set *Set, options Options) error {
	if err := ix.Sync(set.Agents); err != nil {
		return err
	}
	for {
		status := ix.Status()
		if status.Error != "" {
			return errors.New(status.Error)
		}
		if status.Pending == 0 && status.Semantic != index.Loading {
			return nil
		}
		options.Progress("Embedded %d of %d skills", status.Skills-status.Pending, status.Skills)
		if !period.Sleep(ctx, pollInterval) {
			return ctx.Err()
		}
	}
}

func (r *Report) measure(ctx context.Context, ix *index.Index, requests []Request, options Options) error {
	search := func(q index.Query) ([]index.Hit, error) {
		result, err := ix.Search(ctx, q)
		if err == nil && options.Model != nil && !result.Semantic {
			err = fmt.Errorf("the model failed to embed %q", q.Text)
		}
		return result.Hits, cmp.Or(err, ctx.Err())
	}
	var right, wrong []float64
	for i, request := range requests {
		options.Progress("Searched for %d of %d requests", i, len(requests))
		hits, err := search(index.Query{Text: request.Text, Limit: depth})
		if err != nil {
			return err
		}
		r.addRanking(request, hits)
		others, err := search(index.Query{Text: request.Text, Limit: 1, Audience: request.withoutAnswers()})
		if err != nil {
			return err
		}
		// With no hit there is no delegation for a threshold to keep or avoid.
		for _, hit := range slices.Concat(hits[:min(1, len(hits))], others) {
			if request.answeredBy(hit) {
				right = append(right, hit.Confidence)
			} else {
				wrong = append(wrong, hit.Confidence)
			}
		}
	}
	r.addDecisions(right, wrong)
	return nil
}

func (r Request) answeredBy(hit index.Hit) bool {
	return slices.Contains(r.Relevant, index.SkillRef{AgentID: hit.AgentID, SkillID: hit.Skill.ID})
}

// withoutAnswers hides the relevant skills, which is as good as removing them.
func (r Request) withoutAnswers() index.Audience {
	return index.Audience{Sees: func(agentID, skillID string) bool {
		return !slices.Contains(r.Relevant, index.SkillRef{AgentID: agentID, SkillID: skillID})
	}}
}

func (r *Report) addRanking(request Request, hits []index.Hit) {
	discount := func(rank int) float64 { return 1 / math.Log2(float64(rank+2)) }
	var ideal float64
	for rank := range min(depth, len(request.Relevant)) {
		ideal += discount(rank)
	}
	share := 1 / float64(r.Requests)
	for rank, hit := range hits {
		if request.answeredBy(hit) {
			r.NDCG += share * discount(rank) / ideal
			r.Recall += share / float64(len(request.Relevant))
			if rank == 0 {
				r.First += share
			}
		}
	}
}

// addDecisions takes the confidences of the right and the wrong first hits.
func (r *Report) addDecisions(right, wrong []float64) {
	r.Calibration = make([]Band, bands)
	for i := range r.Calibration {
		r.Calibration[i] = Band{From: float64(i) / bands, To: float64(i+1) / bands}
	}
	band := func(confidence float64) *Band { return &r.Calibration[min(int(confidence*bands), bands-1)] }
	for _, confidence := range right {
		band(confidence).Hits++
		band(confidence).Right++
		if confidence >= r.Threshold {
			r.Kept += 1 / float64(len(right))
		}
	}
	for _, confidence := range wrong {
		band(confidence).Hits++
		if confidence < r.Threshold {
			r.Avoided += 1 / float64(len(wrong))
		}
	}
}
