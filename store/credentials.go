package store

import "gorm.io/gorm/clause"

// Credential is what the registry presents to an agent.
type Credential struct {
	Name string `gorm:"primaryKey"`
	// Version changes when an admin replaces it, not when its token is renewed.
	Version int64
	// Settings is JSON that says where it applies. Sealed holds its secrets.
	Settings string
	Sealed   []byte
	// RenewingUntil is a lease on renewing its token.
	RenewingUntil Millis
	CreatedBy     string
	CreatedAt     Millis `gorm:"autoCreateTime:false"`
}

// Credentials returns all credentials, by name.
func (q Queries) Credentials() ([]Credential, error) {
	var rows []Credential
	err := q.orm.Order("name").Find(&rows).Error
	return rows, err
}

// Credential returns one credential, or [ErrNotFound].
func (q Queries) Credential(name string) (Credential, error) {
	var row Credential
	err := q.orm.Take(&row, "name = ?", name).Error
	return row, err
}

// PutCredential stores a credential, replacing one of the same name.
func (q Queries) PutCredential(row Credential) error {
	return q.orm.Clauses(clause.OnConflict{UpdateAll: true}).Create(&row).Error
}

// DeleteCredential removes a credential, or returns [ErrNotFound].
func (q Queries) DeleteCredential(name string) error {
	result := q.orm.Delete(&Credential{}, "name = ?", name)
	if result.Error == nil && result.RowsAffected == 0 {
		return ErrNotFound
	}
	return result.Error
}

// OnlyDomainAt reports whether a domain is registered at an origin, fetches from
// it or has an agent there, while no other is registered there or has an agent there.
func (q Queries) OnlyDomainAt(domainID, origin string) (bool, error) {
	var found []string
	err := q.orm.Raw(`SELECT id FROM domains WHERE id = @id AND CASE
		WHEN origin = @origin OR EXISTS (SELECT 1 FROM fetches WHERE domain_id = @id AND SUBSTR(url, 1, @length) = @prefix)
			OR EXISTS (SELECT 1 FROM agents WHERE domain_id = @id AND SUBSTR(card_url, 1, @length) = @prefix)
		THEN NOT EXISTS (SELECT 1 FROM domains WHERE id <> @id AND origin = @origin)
			AND NOT EXISTS (SELECT 1 FROM agents WHERE domain_id <> @id AND SUBSTR(card_url, 1, @length) = @prefix) END`,
		map[string]any{"id": domainID, "origin": origin, "prefix": origin + "/", "length": len(origin) + 1}).Scan(&found).Error
	return len(found) > 0, err
}

// ClaimRenewal takes the lease on renewing a token, unless it is held or the
// secrets are no longer those in row.
func (q Queries) ClaimRenewal(row Credential, until Millis) (bool, error) {
	result := q.orm.Model(&Credential{}).
		Where("name = ? AND sealed = ? AND renewing_until < ?", row.Name, row.Sealed, Now()).
		Update("renewing_until", until)
	return result.RowsAffected > 0, result.Error
}

// FinishRenewal stores new secrets and when the lease ends, unless an admin has
// replaced the credential meanwhile.
func (q Queries) FinishRenewal(row Credential) error {
	return q.orm.Model(&Credential{}).Where("name = ? AND version = ?", row.Name, row.Version).
		Updates(map[string]any{"sealed": row.Sealed, "renewing_until": row.RenewingUntil}).Error
}
