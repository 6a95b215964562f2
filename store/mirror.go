package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"a2aregistry/internal/period"
)

// awaitInterval is small beside the heartbeat that it waits for.
const awaitInterval = 25 * time.Millisecond

// Reload brings something that is held in memory up to the database.
type Reload func(context.Context) error

// Mirror tracks how far this replica's memory has followed the database.
// Hearing of a change is not enough: a replica that wakes from a pause must have
// applied a block before it serves again.
type Mirror struct {
	db           *DB
	access, rest []Reload
	// asOf is a moment whose changes to access have all been applied.
	asOf atomic.Pointer[time.Time]
}

// Mirror applies all that is committed. The reloads of access decide who may
// call what, and the replica is current only while they keep up. The rest may
// take their time. [Mirror.Run] must follow.
func (db *DB) Mirror(ctx context.Context, access, rest []Reload) (*Mirror, error) {
	m := &Mirror{db: db, access: access, rest: rest}
	if !db.shared {
		return m, nil
	}
	version, err := m.catchUp(ctx, -1, access)
	if err != nil {
		return nil, err
	}
	m.asOf.Store(new(time.Now()))
	return m, m.publish(ctx, version)
}

// Current reports whether every block, revocation and policy that is two seconds
// old is in force here. It does no I/O.
func (m *Mirror) Current() bool {
	return !m.db.shared || m.db.Current() && time.Since(*m.asOf.Load()) < staleAfter
}

// Run follows the database until ctx ends. The parts that reload report their
// own failures, and the heartbeat an outage.
func (m *Mirror) Run(ctx context.Context) {
	if !m.db.shared {
		return
	}
	var loops sync.WaitGroup
	loops.Go(func() {
		m.follow(ctx, m.access, func(began time.Time, _ int64) { m.asOf.Store(&began) })
	})
	m.follow(ctx, slices.Concat(m.access, m.rest), func(_ time.Time, version int64) {
		_ = m.publish(ctx, version) // the next round does it again
	})
	loops.Wait()
}

func (m *Mirror) follow(ctx context.Context, reloads []Reload, caughtUp func(began time.Time, version int64)) {
	for applied := int64(-1); period.Sleep(ctx, beatInterval); {
		began := time.Now()
		if version, err := m.catchUp(ctx, applied, reloads); err == nil {
			applied = version
			caughtUp(began, version)
		}
	}
}

// catchUp runs the reloads if the database has moved past applied, and returns
// the version that they have reached at least.
func (m *Mirror) catchUp(ctx context.Context, applied int64, reloads []Reload) (int64, error) {
	version, err := m.version(ctx)
	if err != nil || version == applied {
		return version, err
	}
	for _, reload := range reloads {
		err = errors.Join(err, reload(ctx))
	}
	return version, err
}

// version grows with every bump of any topic.
func (m *Mirror) version(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, staleAfter)
	defer cancel()
	var sum sql.NullInt64
	err := m.db.control.WithContext(ctx).Raw("SELECT CAST(SUM(version) AS BIGINT) FROM versions").Scan(&sum).Error
	return sum.Int64, err
}

func (m *Mirror) publish(ctx context.Context, version int64) error {
	ctx, cancel := context.WithTimeout(ctx, staleAfter)
	defer cancel()
	return m.db.writer.WithContext(ctx).Exec("UPDATE nodes SET applied = ? WHERE id = ? AND applied IS DISTINCT FROM ?", version, m.db.Node(), version).Error
}

// AwaitReplicas returns once the other replicas have applied all that is
// committed, so that a client's next request sees its change wherever it lands.
// It waits two seconds at most: a replica that is further behind refuses calls.
func (m *Mirror) AwaitReplicas(ctx context.Context) {
	if !m.db.shared {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, staleAfter)
	defer cancel()
	version, err := m.version(ctx)
	if err != nil {
		<-ctx.Done()
		return
	}
	for {
		var behind int64
		err := m.db.reader.WithContext(ctx).Table("nodes").Where("applied < ? AND id <> ?", version, m.db.Node()).Count(&behind).Error
		if err == nil && behind == 0 || !period.Sleep(ctx, awaitInterval) {
			return
		}
	}
}
