package a2aproxy

import (
	"errors"
	"net/http"
	"testing"

	"a2aregistry/auth"
	"a2aregistry/index"
	"a2aregistry/wire"
)

const (
	invoices  = "Reconcile supplier invoices against purchase orders"
	forecasts = "Forecast rain and temperature for a city"
)

func (r *rig) delegate(request *wire.SendRequest, changes ...func(*Request)) (*Delegation, error) {
	whole := &Request{Send: *request}
	for _, change := range changes {
		change(whole)
	}
	return r.Delegate(r.alice, &wire.Call{}, whole)
}

func TestDelegationSaysWhichAgentItChoseAndWhy(t *testing.T) {
	r := newRig(t)
	books, weather := r.add("books", invoices, nil), r.add("weather", forecasts, nil)
	request := say("reconcile these supplier invoices and ask me")
	sent := must(r.delegate(request))
	equal(t, "agent", sent.Agent.ID, books.id)
	equal(t, "skill", sent.Skill.ID, "main")
	contains(t, sent.Reason, "invoices")
	summary := must(r.Describe(r.alice, sent.Task.ID)).Summary
	equal(t, "recorded", summary.Caller+summary.SkillID+summary.Revision, "alicemain"+must(r.cfg.Catalog.Admitted(books.id)).Revision)

	equal(t, "an answer", must(r.delegate(say("forecast rain for the city", to(sent.Task)))).Agent.ID, books.id)
	equal(t, "a follow-up", must(r.delegate(say("forecast rain for the city", in(sent.Task.ContextID)))).Agent.ID, books.id)
	equal(t, "with a query", must(r.delegate(say("Seoul", in(sent.Task.ContextID)), func(q *Request) { q.Query = "forecast rain" })).Agent.ID, weather.id)

	must(r.cfg.Catalog.Block(r.root, "root", books.id, ""))
	equal(t, "a retry when nothing fits any more", must(r.delegate(request)).Task.ID, sent.Task.ID)
}

func TestBelowTheThresholdNothingIsSentAndTheCandidatesComeBack(t *testing.T) {
	r := newRig(t)
	books := r.add("books", invoices, nil)
	r.add("weather", forecasts, nil)
	_, err := r.delegate(say("compose a sonnet"))
	wantError(t, err, wire.NotFound, "nothing was sent")

	_, err = r.delegate(say("reconcile invoices"), func(q *Request) { q.MinConfidence = new(1.0) })
	noFit, _ := errors.AsType[*NoFitError](err)
	equal(t, "nearest", noFit.Candidates[0].Agent.ID, books.id)
	contains(t, noFit.Candidates[0].PassedOver, "below the threshold")

	_, err = r.delegate(say("reconcile supplier invoices"), func(q *Request) { q.Filter = index.Filter{Domains: []string{"weather.example"}} })
	wantError(t, err, wire.NotFound, "no agent fits")

	plan := must(r.DryRun(r.alice, &wire.Call{}, &Request{Send: *say("reconcile supplier invoices")}))
	equal(t, "planned", plan.Agent.ID+plan.Candidates[0].Agent.ID, books.id+books.id)
	equal(t, "messages", len(books.messages()), 0)
}

func TestAnAgentThatCannotTakeAPartIsPassedOver(t *testing.T) {
	r := newRig(t)
	textOnly := r.add("invoices", invoices, nil)
	scanner := r.add("scanner", invoices, map[string]any{"defaultInputModes": []string{"text/plain", "image/*"}})
	with := func(mediaType string) *wire.SendRequest {
		return say("reconcile supplier invoices", func(s *wire.SendRequest) {
			s.Message.Parts = append(s.Message.Parts, wire.FilePart("scan", mediaType, []byte{1}))
		})
	}
	sent := must(r.delegate(with("image/PNG; x=1")))
	equal(t, "agent", sent.Agent.ID, scanner.id)
	_, err := r.delegate(with("audio/ogg"))
	wantError(t, err, wire.NotFound, "does not take a raw part of type audio/ogg")
	equal(t, "messages", len(textOnly.messages()), 0)
}

func TestADataPartGoesToASkillWhoseSchemaAcceptsIt(t *testing.T) {
	r := newRig(t)
	skill := func(field string) map[string]any {
		return map[string]any{"skills": []any{map[string]any{"id": "main", "name": "Refund", "description": "Refund an order", "inputSchema": map[string]any{
			"type": "object", "required": []string{field}, "properties": map[string]any{field: map[string]any{"type": "integer"}},
		}}}}
	}
	r.add("shop", "Refund an order", skill("orderId"))
	market := r.add("market", "Refund an order", skill("receipt"))
	refund := func(data string) *wire.SendRequest {
		return say("refund an order", func(s *wire.SendRequest) { s.Message.Parts = append(s.Message.Parts, wire.DataPart(wire.Raw(data))) })
	}
	equal(t, "agent", must(r.delegate(refund(`{"receipt":7}`))).Agent.ID, market.id)
	alone := refund(`{"receipt":8}`)
	alone.Message.Parts = alone.Message.Parts[1:]
	equal(t, "with no text", must(r.delegate(alone)).Agent.ID, market.id)

	_, err := r.delegate(refund(`{"receipt":"seven"}`), func(q *Request) { q.Filter.Agents = []string{market.id} })
	wantError(t, err, wire.NotFound, "receipt")
}

func TestDataThatTheBestSkillRefusesDoesNotGoToAnotherTrade(t *testing.T) {
	r := newRig(t)
	r.add("shipper", "Ships", map[string]any{"skills": []any{map[string]any{
		"id": "main", "name": "Ship goods", "description": "Ship goods from the warehouse to a customer",
		"inputSchema": map[string]any{"required": []string{"sku"}},
	}}})
	tracker := r.add("tracker", "Track a parcel and estimate its delivery time", nil)
	_, err := r.delegate(say("ship goods to the customer with a short delivery time", func(s *wire.SendRequest) {
		s.Message.Parts = append(s.Message.Parts, wire.DataPart(wire.Raw(`{"item":7}`)))
	}), func(q *Request) { q.MinConfidence = new(0.01) })
	wantError(t, err, wire.NotFound, "sku: required")
	equal(t, "messages", len(tracker.messages()), 0)
}

// twins returns two agents for one job, the better match first.
func (r *rig) twins(secondDomain string) (best, second *fakeAgent) {
	r.add("weather", forecasts, nil)
	one, two := r.add("one", invoices, map[string]any{"domain": "acme.example"}), r.add("two", invoices, map[string]any{"domain": secondDomain})
	if must(r.DryRun(r.alice, &wire.Call{}, &Request{Send: *say(invoices)})).Agent.ID == one.id {
		return one, two
	}
	return two, one
}

func TestFailoverStaysInTheDomainUnlessTheCallerAllows(t *testing.T) {
	r := newRig(t)
	best, second := r.twins("acme.example")
	best.die()
	sent := must(r.delegate(say(invoices)))
	equal(t, "agent", sent.Agent.ID, second.id)
	contains(t, sent.Reason, "never received")

	r = newRig(t)
	best, second = r.twins("rival.example")
	best.die()
	request := say(invoices)
	_, err := r.delegate(request)
	wantError(t, err, wire.Unavailable, "could not be reached")
	equal(t, "messages", len(second.messages()), 0)
	equal(t, "agent", must(r.delegate(request, func(q *Request) { q.FailoverAnyDomain = true })).Agent.ID, second.id)
}

func TestNoFailoverOnceTheFirstAgentMayHaveTheMessage(t *testing.T) {
	r := newRig(t)
	best, second := r.twins("acme.example")
	best.onSend(func(x *exchange) { x.WriteHeader(http.StatusTooManyRequests) })
	_, err := r.delegate(say(invoices))
	wantError(t, err, wire.RateLimited, "429")
	best.onSend(func(*exchange) { panic(http.ErrAbortHandler) })
	equal(t, "state", must(r.delegate(say(invoices))).Task.Status.State, wire.StateFailed)
	equal(t, "messages", len(second.messages()), 0)
}

func TestHealthComesFromTrafficAndADownAgentIsPassedOver(t *testing.T) {
	r := newRig(t)
	best, second := r.twins("rival.example")
	health := func() Health { return must(r.Health(auth.Caller{ID: "alice"}, best.id)) }
	equal(t, "at first", health().Status, HealthUnknown)
	r.task(r.alice, best, say("hello"), wire.StateCompleted)
	best.onSend(func(x *exchange) { x.WriteHeader(http.StatusUnauthorized) })
	for range downAfter {
		_, err := r.SendMessage(r.alice, best.call(), say("hello"))
		wantError(t, err, wire.Unauthenticated, "401")
	}
	equal(t, "after 401s", health().Status, HealthUp)
	equal(t, "success rate", health().SuccessRate, 0.25)
	equal(t, "it has a latency", health().MedianMillis > 0, true)

	best.die()
	for range downAfter {
		_, _ = r.SendMessage(r.alice, best.call(), say("hello"))
	}
	equal(t, "after failures", health().Status, HealthDown)
	sent := must(r.delegate(say(invoices)))
	equal(t, "agent", sent.Agent.ID, second.id)
	contains(t, sent.Reason, "it is down")
}

func TestAnArtifactIsSentOnAsInput(t *testing.T) {
	r := newRig(t)
	books, weather := r.add("books", invoices, nil), r.add("weather", forecasts, nil)
	research := r.task(r.alice, weather, say("forecast rain and temperature for a city"), wire.StateCompleted)
	from := func(input Input) func(*Request) { return func(q *Request) { q.Inputs = []Input{input} } }
	sent := must(r.delegate(say("reconcile supplier invoices"), from(Input{TaskID: research.ID, ArtifactID: "echo"})))
	equal(t, "agent", sent.Agent.ID, books.id)
	equal(t, "message", books.messages()[0].Message.Text(), "reconcile supplier invoices\nforecast rain and temperature for a city")

	_, err := r.delegate(say(invoices), from(Input{TaskID: research.ID, ArtifactID: "nope"}))
	wantError(t, err, wire.InvalidParams, `no artifact "nope"`)
	_, err = r.delegate(say(invoices), from(Input{TaskID: r.working(weather).ID}))
	wantError(t, err, wire.InvalidParams, "still at work")
}

func TestAMissingCredentialIsNamedAndNothingIsSent(t *testing.T) {
	r := newRig(t)
	a := r.add("locked", invoices, map[string]any{
		"securitySchemes": map[string]any{"partnerKey": map[string]any{"type": "apiKey", "in": "header", "name": "X-Key"}},
		"security":        []any{map[string]any{"partnerKey": []string{}}},
	})
	_, err := r.SendMessage(r.alice, a.call(), say("hello"))
	contains(t, err.Error(), "partnerKey")
	equal(t, "messages", len(a.messages()), 0)
}
