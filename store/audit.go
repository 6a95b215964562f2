package store

// AuditEntry records who did what, when and why. Entries are never changed.
type AuditEntry struct {
	ID int64
	At Millis
	// Actor is a caller's id, or [ActorRegistry].
	Actor string
	// Action is noun.verb, such as agent.approve or token.revoke.
	Action string
	// Subject is the id of what was acted on.
	Subject string
	Reason  string
	// Detail holds further facts, and never a secret or a payload.
	Detail map[string]string `gorm:"serializer:json"`
}

// ActorRegistry is the actor of what the registry does by itself.
const ActorRegistry = "(registry)"

// Audit records entries. Call it in the transaction that makes the change.
func (q Queries) Audit(entries ...AuditEntry) error {
	if len(entries) == 0 {
		return nil
	}
	now := Now()
	for i := range entries {
		if entries[i].At == 0 {
			entries[i].At = now
		}
	}
	return q.orm.CreateInBatches(entries, 500).Error
}
