package web

import (
	"context"
	"errors"
	"net/http"
	"time"

	"a2aregistry/crawler"
	"a2aregistry/inspect"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/problem"
	"a2aregistry/verify"
)

// Any caller can have a stranger's domain checked, so these bound the memory and
// the time that it can take.
const (
	maxCheckedCards = 20
	maxChecks       = 4
	checkTimeout    = 45 * time.Second
)

type checkPage struct {
	Reports []inspect.Report
	// More says that the domain has cards beyond these.
	More bool
}

func (s *Site) checkForm(v *visit) error { return s.render(v, "check", checkPage{}) }

func (s *Site) check(v *visit) error {
	reports, err := s.inspect(v)
	if err := v.explain(err); err != nil {
		return err
	}
	return s.render(v, "check", checkPage{reports[:min(len(reports), maxCheckedCards)], len(reports) > maxCheckedCards})
}

func (s *Site) inspect(v *visit) (_ []inspect.Report, err error) {
	if typed := v.Get("address"); typed != "" {
		return s.inspectAddress(v, typed)
	}
	if v.Get("card") == "" {
		return nil, invalid("there is nothing to check; name a domain or paste a card")
	}
	var keys verify.KeySet
	if pasted := v.Get("keys"); pasted != "" {
		if keys, err = verify.ParseKeySet([]byte(pasted)); err != nil {
			return nil, invalid("the keys cannot be read: %v", err)
		}
	}
	report, err := inspect.Document([]byte(v.Get("card")), keys)
	if err != nil {
		return nil, invalid("%v", err)
	}
	return []inspect.Report{report}, nil
}

func (s *Site) inspectAddress(v *visit, typed string) ([]inspect.Report, error) {
	if !s.checks.TryAcquire(1) {
		return nil, problem.New(http.StatusTooManyRequests, "the limit of %d checks at a time is reached; try again in a moment", maxChecks)
	}
	defer s.checks.Release(1)
	// Only an admin could register what is on an allowed private network.
	reach := outbound.Public
	if v.Caller.IsAdmin() {
		reach = outbound.Private
	}
	ctx, cancel := context.WithTimeout(v.r.Context(), checkTimeout)
	defer cancel()
	reports, err := inspect.Address(ctx, s.config.Guard, reach, typed, nil, maxCheckedCards+1)
	if _, failed := errors.AsType[*crawler.Failure](err); failed || errors.Is(err, crawler.ErrBadTarget) {
		return nil, invalid("%v", err)
	}
	return reports, err
}
