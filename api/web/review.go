package web

import (
	"errors"

	"a2aregistry/catalog"
	"a2aregistry/policy"
)

const (
	// reviewsPerPage is small because each is compared with its live revision.
	reviewsPerPage = 20
	// maxComment is in characters, as in the REST API and the forms' fields.
	maxComment = 1000
)

// comment is an admin's reason, for the audit log.
func (v *visit) comment() string { return clip(maxComment, v.Get("comment")) }

func (s *Site) listReviews(v *visit) error {
	reviews, err := s.config.Catalog.Reviews(v.r.Context(), v.Get("cursor"), reviewsPerPage)
	if err != nil {
		return err
	}
	return s.render(v, "reviews", reviews)
}

func (s *Site) showReview(v *visit) error {
	review, err := s.config.Catalog.Review(v.r.Context(), v.id())
	if errors.Is(err, catalog.ErrNothingToReview) && v.Problem != nil {
		return v.Problem
	} else if err != nil {
		return err
	}
	return s.render(v, "review", review)
}

// rule decides on the revision and signatures that the page showed. If the card
// has moved on since, nothing is decided and the page shows what waits now.
func (s *Site) rule(v *visit) error {
	decide := s.config.Catalog.Reject
	switch decision := v.Get("decision"); {
	case v.Get("revision") == "" || v.Get("evidence") == "" || decision != "approve" && decision != "reject":
		return invalid("the form must name a decision, a revision and its evidence")
	case decision == "approve":
		decide = s.config.Catalog.Approve
	}
	_, err := decide(v.r.Context(), v.id(), policy.Ruling{Admin: v.Caller.ID, Revision: v.Get("revision"), Evidence: v.Get("evidence"), Comment: v.comment()})
	if err == nil {
		return v.done("/admin/review", v.Get("decision"))
	}
	if err := v.explain(err); err != nil {
		return err
	}
	return s.showReview(v)
}

func (s *Site) compareRevisions(v *visit) error {
	diff, err := s.config.Catalog.Diff(v.r.Context(), v.id(), v.Get("from"), v.Get("to"))
	if err != nil {
		return err
	}
	return s.render(v, "diff", struct {
		AgentID string
		catalog.Diff
	}{v.id(), diff})
}

func (s *Site) block(v *visit) error {
	if _, err := s.config.Catalog.Block(v.r.Context(), v.Caller.ID, v.id(), v.comment()); err != nil {
		return err
	}
	return v.done(agentPath(v.id()), "block")
}

func (s *Site) unblock(v *visit) error {
	if _, err := s.config.Catalog.Unblock(v.r.Context(), v.Caller.ID, v.id(), v.comment()); err != nil {
		return err
	}
	return v.done(agentPath(v.id()), "unblock")
}
