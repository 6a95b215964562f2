package store

import "gorm.io/gorm/clause"

// TopicTokens changes when a token is made or revoked.
const TopicTokens Topic = "tokens"

// Token is a bearer token. Only its hash is kept. A revoked token keeps its row,
// which tells replicas of the revocation.
type Token struct {
	ID        string
	Hash      []byte
	Name      string
	Role      string
	Groups    []string `gorm:"column:group_names;serializer:json"`
	CreatedAt Millis   `gorm:"autoCreateTime:false"`
	CreatedBy string
	ExpiresAt Millis
	RevokedAt Millis
	// Version is that of [TopicTokens] when the row last changed.
	Version int64
}

// PutToken stores a new or changed token.
func (q Queries) PutToken(token Token) error {
	return q.orm.Clauses(clause.OnConflict{UpdateAll: true}).Create(&token).Error
}

// TokensSince returns the tokens that changed after a version, oldest first.
func (q Queries) TokensSince(version int64) ([]Token, error) {
	var tokens []Token
	err := q.orm.Order("version").Find(&tokens, "version > ?", version).Error
	return tokens, err
}
