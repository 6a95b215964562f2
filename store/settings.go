package store

import "gorm.io/gorm/clause"

// setting is one named value that all replicas share.
type setting struct {
	Name  string `gorm:"primaryKey"`
	Value []byte
}

// Setting returns a stored value, or [ErrNotFound].
func (q Queries) Setting(name string) ([]byte, error) {
	var row setting
	err := q.orm.Take(&row, "name = ?", name).Error
	return row.Value, err
}

// PutSetting stores a value, replacing any earlier one.
func (q Queries) PutSetting(name string, value []byte) error {
	return q.orm.Clauses(clause.OnConflict{UpdateAll: true}).Create(&setting{name, value}).Error
}

// InitSetting stores a value unless one exists, and returns the one that won.
func (q Queries) InitSetting(name string, value []byte) ([]byte, error) {
	if err := q.orm.Clauses(clause.OnConflict{DoNothing: true}).Create(&setting{name, value}).Error; err != nil {
		return nil, err
	}
	return q.Setting(name)
}
