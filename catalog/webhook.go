package catalog

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"a2aregistry/internal/printable"
	"a2aregistry/store"
)

const (
	// noticeInterval gathers the findings of one crawl into few messages.
	noticeInterval = 2 * time.Second
	noticeTimeout  = 10 * time.Second
	// A notice lists this many reviews, and its text names a few of them.
	maxNoticeReviews = 500
	maxNoticeNames   = 5
)

// Webhook is told when something starts to wait for review.
type Webhook struct {
	// URL is empty for no webhook.
	URL string
	// Secret, if set, signs each body: X-Registry-Signature: sha256=HMAC in hex.
	Secret string
	// Client must be a guarded one.
	Client *http.Client
}

// notice is the webhook's body. Chat services show Text, so it holds nothing
// that a publisher wrote.
type notice struct {
	Text    string         `json:"text"`
	Waiting int            `json:"waiting"`
	Reviews []noticeReview `json:"reviews"`
}

type noticeReview struct {
	// ID is that of the audit entry, by which a receiver can drop a repeat.
	ID       int64     `json:"id"`
	At       time.Time `json:"at"`
	AgentID  string    `json:"agent"`
	Domain   string    `json:"domain"`
	Revision string    `json:"revision"`
	Reason   string    `json:"reason"`
}

// sendNotices delivers, at least once and from one replica, each review that
// opened and still waits. The audit log is its outbox.
func (c *Catalog) sendNotices(ctx context.Context) error {
	for {
		from, mine, err := c.db.Read(ctx).ReviewNoticesSent(c.db.Node())
		if err != nil || !mine {
			return err
		}
		opened, err := c.auditEntries(ctx, AuditQuery{Action: actionReviewOpen, Cursor: from, Limit: maxNoticeReviews}, true)
		if err != nil || len(opened) == 0 {
			return err
		}
		if mine, err := c.advanceNotices(ctx, from, from); err != nil || !mine {
			return err
		}
		if err := c.syncMemory(ctx); err != nil {
			return err
		}
		if n := c.notice(opened); len(n.Reviews) > 0 {
			if err := c.cfg.Webhook.post(ctx, n); err != nil {
				return err
			}
		}
		if _, err := c.advanceNotices(ctx, from, opened[len(opened)-1].ID); err != nil {
			return err
		}
	}
}

func (c *Catalog) advanceNotices(ctx context.Context, from, until int64) (mine bool, err error) {
	err = c.db.Write(ctx, func(q store.Queries) (err error) {
		mine, err = q.AdvanceReviewNotices(c.db.Node(), from, until)
		return err
	})
	return mine, err
}

func (c *Catalog) notice(opened []AuditEntry) notice {
	n := notice{Waiting: c.Waiting()}
	var names []string
	for _, entry := range opened {
		a, _ := c.memory.agent(entry.Subject)
		if a == nil || a.standing.Awaits == nil || a.standing.Awaits.ID != entry.Detail["revision"] {
			continue
		}
		n.Reviews = append(n.Reviews, noticeReview{entry.ID, entry.At, a.ID, a.Domain, a.standing.Awaits.ID, printable.Line(entry.Reason)})
		names = append(names, "`"+a.ID+"`")
	}
	if more := len(names) - maxNoticeNames; more > 0 {
		names = append(names[:maxNoticeNames], fmt.Sprintf("and %d more", more))
	}
	n.Text = "Waiting for review: " + strings.Join(names, ", ") + ". Run `registry review`."
	return n
}

func (w Webhook) post(ctx context.Context, n notice) error {
	body, err := encode(n)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, noticeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if w.Secret != "" {
		mac := hmac.New(sha256.New, []byte(w.Secret))
		mac.Write(body)
		request.Header.Set("X-Registry-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	reply, err := w.Client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("it answered HTTP %d", reply.StatusCode)
	}
	return nil
}

// withoutURL keeps the URL out of the log: a chat service's is its secret.
func withoutURL(err error) error {
	if inURL, ok := errors.AsType[*url.Error](err); ok {
		return inURL.Err
	}
	return err
}
