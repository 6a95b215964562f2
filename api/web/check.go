package web

import (
	"errors"

	"a2aregistry/crawler"
	"a2aregistry/inspect"
	"a2aregistry/internal/outbound"
	"a2aregistry/verify"
)

type checkPage struct {
	Reports []inspect.Report
	// Total counts the cards that were checked, of which Reports are the first.
	Total int
}

func (s *Site) checkForm(v *visit) error { return s.render(v, "check", checkPage{}) }

func (s *Site) check(v *visit) error {
	reports, err := s.inspect(v)
	if err := v.explain(err); err != nil {
		return err
	}
	return s.render(v, "check", checkPage{reports[:min(len(reports), pageSize)], len(reports)})
}

func (s *Site) inspect(v *visit) (reports []inspect.Report, err error) {
	if typed := v.Get("address"); typed != "" {
		// Only an admin could register what is on an allowed private network.
		reach := outbound.Public
		if v.Caller.IsAdmin() {
			reach = outbound.Private
		}
		reports, err = inspect.Address(v.r.Context(), s.config.Guard, reach, typed, nil)
		if _, failed := errors.AsType[*crawler.Failure](err); failed || errors.Is(err, crawler.ErrBadTarget) {
			return nil, invalid("%v", err)
		}
		return reports, err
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
