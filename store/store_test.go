package store_test

import (
	"errors"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"a2aregistry/store"
	"a2aregistry/store/storetest"
)

const topic store.Topic = "test"

func bump(q store.Queries) error {
	_, err := q.Bump(topic)
	return err
}

func await(t *testing.T, signal <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-signal:
	case <-time.After(time.Minute):
		t.Fatal("no signal that " + what)
	}
}

func TestAFailedWriteLeavesNothingAndSignalsNobody(t *testing.T) {
	db := storetest.Open(t)
	changed := db.Watch(topic)
	failure := errors.New("changed my mind")
	err := db.Write(t.Context(), func(q store.Queries) error {
		return errors.Join(q.PutSetting("name", []byte("value")), bump(q), failure)
	})
	if !errors.Is(err, failure) {
		t.Fatalf("got %v", err)
	}
	if _, err := db.Read(t.Context()).Setting("name"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("the setting was kept: %v", err)
	}
	if len(changed) != 0 {
		t.Error("a watcher heard of a change that was rolled back")
	}
}

func TestTheFirstValueOfASettingWinsAndSurvivesARestart(t *testing.T) {
	cfg := storetest.Config(t)
	for _, offered := range []string{"first", "second"} {
		db := storetest.OpenConfig(t, cfg)
		var kept []byte
		err := db.Write(t.Context(), func(q store.Queries) (err error) {
			kept, err = q.InitSetting("key", []byte(offered))
			return err
		})
		if err != nil || string(kept) != "first" {
			t.Errorf("offering %q: got %q, %v", offered, kept, err)
		}
		if err := db.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestConcurrentBumpsAreAllCounted(t *testing.T) {
	db := storetest.Open(t)
	changed := db.Watch(topic)
	var writers errgroup.Group
	for range 20 {
		writers.Go(func() error { return db.Write(t.Context(), bump) })
	}
	if err := writers.Wait(); err != nil {
		t.Fatal(err)
	}
	await(t, changed, "the topic changed")
	if version, err := db.Read(t.Context()).Version(topic); err != nil || version != 20 {
		t.Errorf("got version %d, %v", version, err)
	}
}

func TestReplicasStartTogetherAndHearOfEachOther(t *testing.T) {
	cfg := storetest.SharedConfig(t)
	replicas := make([]*store.DB, 3)
	var starts errgroup.Group
	for i := range replicas {
		starts.Go(func() (err error) {
			replicas[i], err = store.Open(t.Context(), cfg)
			return err
		})
	}
	if err := starts.Wait(); err != nil {
		t.Fatal(err)
	}
	defer replicas[0].Close()
	defer replicas[1].Close()

	changed, left := replicas[0].Watch(topic), replicas[0].Watch(store.TopicNodes)
	if err := replicas[1].Write(t.Context(), bump); err != nil {
		t.Fatal(err)
	}
	await(t, changed, "another replica changed the topic")
	if err := replicas[2].Close(); err != nil {
		t.Fatal(err)
	}
	await(t, left, "another replica left")
}
