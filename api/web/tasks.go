package web

import (
	"net/http"
	"strconv"
	"time"

	"github.com/google/uuid"

	"a2aregistry/a2aproxy"
	"a2aregistry/internal/problem"
	"a2aregistry/internal/sse"
	"a2aregistry/wire"
	"a2aregistry/wire/artifact"
)

const (
	// stepsPerPage is large because a streamed answer is a step for every few words.
	stepsPerPage = 200
	// maxShownFiles bounds the page of a task that made thousands.
	maxShownFiles = 100
)

type taskList struct {
	Tasks []taskRow
	Next  string
}

type taskRow struct {
	a2aproxy.Summary
	// AgentName is the agent's id if the caller no longer sees it.
	AgentName string
}

func (s *Site) listTasks(v *visit) error {
	query := a2aproxy.TaskQuery{
		Agent: v.Get("agent"), State: v.Get("state"), Context: v.Get("context"),
		Caller: v.Get("caller"), All: v.Get("all") != "" && v.Get("caller") == "", Cursor: v.Get("cursor"), Limit: pageSize,
	}
	if within := v.Get("within"); within != "" {
		age, err := time.ParseDuration(within)
		if err != nil {
			return invalid("within in the address must be a duration such as 24h")
		}
		query.Since = time.Now().Add(-age)
	}
	summaries, next, err := s.config.Proxy.List(v.r.Context(), query)
	if err := v.explain(err); err != nil {
		return err
	}
	list := taskList{Next: next}
	for _, summary := range summaries {
		row := taskRow{summary, summary.AgentID}
		if agent, err := s.config.Catalog.Inspect(v.Caller, summary.AgentID); err == nil {
			row.AgentName = agent.Card.Name
		}
		list.Tasks = append(list.Tasks, row)
	}
	return s.render(v, "tasks", list)
}

type taskPage struct {
	*a2aproxy.Record
	Own, Open, Paused bool
	// Withheld says that the content is another caller's, and was not asked for.
	Withheld  bool
	MessageID string
	Results   []result
	// MoreResults says that Results stop short.
	MoreResults bool
	Steps       []step
	NextStep    int64
}

// result is one file or link of an artifact.
type result struct {
	Artifact *wire.Artifact
	File     artifact.File
	// Number counts the artifact among the task's, and Index the file among the artifact's.
	Number, Index int
	Link, Problem string
}

func (s *Site) showTask(v *visit) error {
	ctx, proxy := v.r.Context(), s.config.Proxy
	record, err := proxy.Describe(ctx, v.id())
	if err != nil {
		return err
	}
	state, isTask := wire.ParseState(record.Summary.State)
	p := taskPage{Record: record, Own: record.Summary.Caller == v.Caller.ID, Open: isTask && !state.Terminal(), MessageID: uuid.NewString()}
	// Reading another caller's task is audited, so an admin has to ask for it.
	if p.Withheld = !p.Own && v.Get("content") == ""; p.Withheld {
		return s.render(v, "task", p)
	}
	from, err := v.number("from")
	if err != nil {
		return err
	}
	if p.Record, err = proxy.Task(ctx, v.id()); err != nil {
		return err
	}
	if p.Task != nil {
		p.Open, p.Paused = !p.Task.Status.State.Terminal(), p.Task.Status.State.Paused()
	}
	steps, next, err := proxy.Timeline(ctx, v.id(), int64(from), stepsPerPage)
	if err != nil {
		return err
	}
	p.Steps, p.NextStep = timeline(steps), next
	if p.Results = results(artifact.Of(p.Task, p.Message)); len(p.Results) > maxShownFiles {
		p.Results, p.MoreResults = p.Results[:maxShownFiles], true
	}
	return s.render(v, "task", p)
}

func results(artifacts []wire.Artifact) (all []result) {
	for number := range artifacts {
		made := &artifacts[number]
		files, err := artifact.Files(*made)
		if err != nil {
			all = append(all, result{Artifact: made, Problem: err.Error()})
		}
		for index, file := range files {
			all = append(all, result{Artifact: made, File: file, Number: number, Index: index})
		}
		for _, part := range made.Parts {
			if part.Kind == wire.KindURL {
				all = append(all, result{Artifact: made, Link: part.URL()})
			}
		}
	}
	return all
}

func (s *Site) downloadFile(v *visit) error {
	record, err := s.config.Proxy.Task(v.r.Context(), v.id())
	if err != nil {
		return err
	}
	for _, r := range results(artifact.Of(record.Task, record.Message)) {
		if r.File.Name != "" && strconv.Itoa(r.Number) == v.r.PathValue("artifact") && strconv.Itoa(r.Index) == v.r.PathValue("file") {
			return v.download(r.File.Name, r.File.Content)
		}
	}
	return problem.New(http.StatusNotFound, "the task has no such file")
}

// watchTask tells an open page each time that it should be read again.
func (s *Site) watchTask(v *visit) error {
	out := sse.New(v.w, sse.DefaultHeartbeat)
	defer out.Stop()
	for _, err := range s.config.Proxy.Stream(v.r.Context(), v.id(), "", true) {
		if err != nil && !out.Stop() {
			return err
		}
		if err != nil || out.Send(func(batch sse.Batch) { batch.Event("", "", []byte("{}")) }) != nil {
			break // the browser connects again if it still cares
		}
	}
	return nil
}

func (s *Site) answerTask(v *visit) error {
	request, err := v.request(v.id())
	if err == nil {
		_, err = s.config.Proxy.Delegate(v.r.Context(), &wire.Call{Version: wire.V1}, request)
	}
	return s.backToTask(v, err)
}

func (s *Site) cancelTask(v *visit) error {
	_, err := s.config.Proxy.Cancel(v.r.Context(), v.id())
	return s.backToTask(v, err)
}

func (s *Site) backToTask(v *visit, err error) error {
	if err == nil {
		return v.redirect(taskPath(v.id()))
	}
	if err := v.explain(err); err != nil {
		return err
	}
	return s.showTask(v)
}
