package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"a2aregistry/store"
	"a2aregistry/store/storetest"
)

func TestAllCallersTasksSinceATimeIncludeThoseThatBeganEarlier(t *testing.T) {
	db, random := storetest.Open(t), rand.New(rand.NewPCG(1, 2))
	writer, err := db.TaskWriter(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	const start, since = 1_800_000_000_000, 1_800_000_000_080
	var want []string
	err = writer.Write(func(tx *store.TaskTx) error {
		for began := store.Millis(start); began < start+100; began++ {
			id := store.FirstTaskID(began) + "-7000-8000-000000000000"
			progress := store.TaskProgress{State: "completed", UpdatedAt: began + store.Millis(random.IntN(50))}
			if progress.UpdatedAt >= since {
				want = slices.Insert(want, 0, id)
			}
			if err := tx.InsertTask(&store.Task{ID: id, RetryKey: []byte(id), Caller: fmt.Sprint("caller", random.IntN(5))}, nil, func(bool) error { return nil }); err != nil {
				return err
			}
			if err := tx.AdvanceTask(id, 0, &progress, nil, nil); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, limit := range []int{1, 7, 20, 100} {
		var got []string
		for cursor, more := (store.TaskCursor{}), true; more; {
			page, err := db.Read(t.Context()).Tasks(store.TaskFilter{Since: since}, cursor, limit)
			if err != nil {
				t.Fatal(err)
			}
			for _, task := range page {
				got, cursor.ID = append(got, task.ID), task.ID
			}
			more = len(page) == limit
		}
		if !slices.Equal(got, want) {
			t.Errorf("pages of %d gave\n%q, want\n%q", limit, got, want)
		}
	}
}
