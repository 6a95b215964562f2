package store

import (
	"context"
	"fmt"
)

// resealBatch keeps each transaction short, since other writers wait for it.
const resealBatch = 500

// sealedColumn is a column that may hold sealed values. Key is a pair of
// expressions that identify a row.
type sealedColumn struct {
	table, column string
	key           [2]string
}

type sealedRow struct {
	First, Second string
	Sealed        []byte
}

// Reseal replaces each stored value for which reseal returns another, and
// counts them. Replicas may be at work meanwhile.
func (db *DB) Reseal(ctx context.Context, reseal func([]byte) []byte) (changed int64, err error) {
	for _, place := range []sealedColumn{
		{"settings", "value", [2]string{"name", "name"}},
		{"credentials", "sealed", [2]string{"name", "name"}},
		{"webhooks", "sealed", [2]string{"task_id", "id"}},
	} {
		for after := new(sealedRow); after != nil; {
			err := db.Write(ctx, func(q Queries) (err error) {
				after, err = q.resealAfter(place, after, reseal, &changed)
				return err
			})
			if err != nil {
				return changed, fmt.Errorf("reseal the %s: %w", place.table, err)
			}
		}
	}
	return changed, nil
}

// resealAfter does one batch, and returns its last row, or nil if it was empty.
func (q Queries) resealAfter(place sealedColumn, after *sealedRow, reseal func([]byte) []byte, changed *int64) (*sealedRow, error) {
	key := place.key[0] + ", " + place.key[1]
	var rows []sealedRow
	err := q.orm.Table(place.table).Select(fmt.Sprintf("%s AS first, %s AS second, %s AS sealed", place.key[0], place.key[1], place.column)).
		Where("("+key+") > (?, ?)", after.First, after.Second).Order(key).Limit(resealBatch).Find(&rows).Error
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	for _, row := range rows {
		fresh := reseal(row.Sealed)
		if fresh == nil {
			continue
		}
		result := q.orm.Table(place.table).Where("("+key+") = (?, ?) AND "+place.column+" = ?", row.First, row.Second, row.Sealed).Update(place.column, fresh)
		if result.Error != nil {
			return nil, result.Error
		}
		*changed += result.RowsAffected
	}
	return &rows[len(rows)-1], nil
}
