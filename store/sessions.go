package store

// Session is a browser's sign-in. Only the hash of its secret is kept.
type Session struct {
	Hash []byte
	// Link marks a sign-in link, which is good for one session and nothing else.
	Link bool
	// TokenHash names the token that the session stands on. Without one, the
	// fields below say whom the identity provider vouched for.
	TokenHash    []byte
	Name         string
	Caller, Role string
	Groups       []string `gorm:"column:group_names;serializer:json"`
	ExpiresAt    Millis
}

// AddSession stores a session, and deletes those that have expired by now.
func (q Queries) AddSession(session Session, now Millis) error {
	if err := q.orm.Delete(&Session{}, "expires_at <= ?", now).Error; err != nil {
		return err
	}
	return q.orm.Create(&session).Error
}

// Session returns a session or link that has not expired, or [ErrNotFound].
func (q Queries) Session(hash []byte, link bool, now Millis) (Session, error) {
	var session Session
	err := q.orm.Take(&session, "hash = ? AND link = ? AND expires_at > ?", hash, link, now).Error
	return session, err
}

// DeleteSession reports whether there was such a session to delete.
func (q Queries) DeleteSession(hash []byte) (bool, error) {
	result := q.orm.Delete(&Session{}, "hash = ?", hash)
	return result.RowsAffected > 0, result.Error
}
