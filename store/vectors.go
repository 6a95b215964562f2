package store

import "gorm.io/gorm/clause"

// Vector is the embedding of one text by one model. Any of them can be made
// again, so losing one costs only time.
type Vector struct {
	Model string
	// Content is a hash of the text.
	Content   []byte
	Vector    []byte
	CreatedAt Millis `gorm:"autoCreateTime:false"`
}

// Vectors returns what the model has made of the contents.
func (q Queries) Vectors(model string, contents [][]byte) ([]Vector, error) {
	var rows []Vector
	err := q.orm.Select("content", "vector").Find(&rows, "model = ? AND content IN ?", model, contents).Error
	return rows, err
}

// PutVectors stores vectors, in place of any for the same model and content.
func (q Queries) PutVectors(rows []Vector) error {
	return q.orm.Clauses(clause.OnConflict{
		Columns:   []clause.Column{{Name: "content"}, {Name: "model"}},
		DoUpdates: clause.AssignmentColumns([]string{"vector"}),
	}).Create(rows).Error
}

// VectorContents lists the contents of the vectors made before a moment.
func (q Queries) VectorContents(before Millis) ([][]byte, error) {
	var contents [][]byte
	err := q.orm.Model(&Vector{}).Where("created_at < ?", before).Distinct().Pluck("content", &contents).Error
	return contents, err
}

// DeleteVectors removes every model's vectors of the contents.
func (q Queries) DeleteVectors(contents [][]byte) error {
	return q.orm.Delete(&Vector{}, "content IN ?", contents).Error
}
