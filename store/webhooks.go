package store

import "gorm.io/gorm/clause"

// The states of a [Webhook].
const (
	WebhookActive = "active"
	// WebhookDone has had every event of a finished task.
	WebhookDone = "done"
	// WebhookFailed was given up on.
	WebhookFailed = "failed"
)

// Webhook is a caller's address for a task's events, and how far they have got.
type Webhook struct {
	TaskID string `gorm:"primaryKey"`
	ID     string `gorm:"primaryKey"`
	Caller string
	// Host is all that is kept in the clear, since a URL can hold a secret.
	Host   string
	Sealed []byte
	Owner  string
	// Lease changes with each takeover or replacement, and every write must name it.
	Lease int64
	// Seq numbers the last log entry that needs no delivery.
	Seq       int64
	State     string
	Delivered int64
	// Failures counts the failed attempts since the last delivery.
	Failures    int64
	LastError   string
	AttemptedAt Millis
	RetryAt     Millis
}

// Webhooks returns a task's webhooks by id.
func (q Queries) Webhooks(taskID string) ([]Webhook, error) {
	var hooks []Webhook
	err := q.orm.Order("id").Find(&hooks, "task_id = ?", taskID).Error
	return hooks, err
}

// Webhook returns one webhook, or [ErrNotFound].
func (q Queries) Webhook(taskID, id string) (Webhook, error) {
	var hook Webhook
	err := q.orm.Take(&hook, "task_id = ? AND id = ?", taskID, id).Error
	return hook, err
}

// PutWebhook adds or replaces a webhook.
func (q Queries) PutWebhook(hook *Webhook) error {
	return q.orm.Clauses(clause.OnConflict{
		Columns:   []clause.Column{{Name: "task_id"}, {Name: "id"}},
		DoUpdates: clause.AssignmentColumns([]string{"host", "sealed", "owner", "lease", "seq", "state", "failures", "retry_at"}),
	}).Create(hook).Error
}

// DeleteWebhook removes a webhook if it exists.
func (q Queries) DeleteWebhook(taskID, id string) error {
	return q.orm.Delete(&Webhook{}, "task_id = ? AND id = ?", taskID, id).Error
}

// UnservedWebhooks returns active webhooks whose owner is dead or is the given
// node, which knows whether it serves them.
func (q Queries) UnservedWebhooks(node string) ([]Webhook, error) {
	var hooks []Webhook
	err := q.orm.Where("state = 'active' AND ("+Orphaned+" OR owner = ?)", node).Find(&hooks).Error
	return hooks, err
}

// TakeWebhook gives a webhook to a node under a new lease, and reports whether
// it still had the one in hook.
func (q Queries) TakeWebhook(hook *Webhook, node string, lease int64) (bool, error) {
	result := q.orm.Exec("UPDATE webhooks SET owner = ?, lease = ? WHERE task_id = ? AND id = ? AND lease = ?",
		node, lease, hook.TaskID, hook.ID, hook.Lease)
	return result.RowsAffected > 0, result.Error
}
