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

// ClaimRenewal takes the lease on renewing a token, unless it is held or the
// secrets are no longer those in row.
func (q Queries) ClaimRenewal(row Credential, until Millis) (bool, error) {
	result := q.orm.Model(&Credential{}).
		Where("name = ? AND sealed = ? AND renewing_until < ?", row.Name, row.Sealed, Now()).
		Update("renewing_until", until)
	return result.RowsAffected > 0, result.Error
}

// FinishRenewal stores new secrets and ends the lease, unless an admin has
// replaced the credential meanwhile.
func (q Queries) FinishRenewal(row Credential) error {
	return q.orm.Model(&Credential{}).Where("name = ? AND version = ?", row.Name, row.Version).
		Updates(map[string]any{"sealed": row.Sealed, "renewing_until": 0}).Error
}
