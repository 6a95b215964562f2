package catalog

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"a2aregistry/store"
)

const (
	// DefaultRefusalRetention covers the year that audits ask for, and the month
	// that one takes. Only refusals expire by default: any caller can add them.
	DefaultRefusalRetention = 400 * 24 * time.Hour

	actionExpire = "audit.expire"
	// expiryInterval is long because each deletion adds an entry of its own.
	expiryInterval = 24 * time.Hour
	// expiryBatch keeps a deletion short, since other writers wait for it.
	expiryBatch = 5000
)

func (c *Catalog) expireAudit(ctx context.Context) error {
	if err := c.expire(ctx, actionRefuse, cmp.Or(c.cfg.RefusalRetention, DefaultRefusalRetention)); err != nil || c.cfg.AuditRetention == 0 {
		return err
	}
	return c.expire(ctx, "", c.cfg.AuditRetention)
}

// expire deletes the old entries of an action, or of all, and records that it did.
func (c *Catalog) expire(ctx context.Context, action string, retention time.Duration) error {
	now := c.now()
	for deleted := int64(expiryBatch); deleted == expiryBatch; {
		err := c.db.Write(ctx, func(q store.Queries) (err error) {
			if deleted, err = q.DeleteAuditEntries(action, store.At(now.Add(-retention)), expiryBatch); deleted == 0 || err != nil {
				return err
			}
			return q.Audit(store.AuditEntry{
				At: store.At(now), Actor: store.ActorRegistry, Action: actionExpire, Subject: cmp.Or(action, "audit"),
				Reason: fmt.Sprintf("older than %v", retention), Detail: map[string]string{"count": strconv.FormatInt(deleted, 10)},
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
