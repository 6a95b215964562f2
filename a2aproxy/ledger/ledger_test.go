package ledger

import (
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"a2aregistry/store"
	"a2aregistry/store/storetest"
	"a2aregistry/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func want(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func open(t *testing.T, cfg store.Config) *Ledger {
	l := must(Open(t.Context(), storetest.OpenConfig(t, cfg), slog.New(slog.DiscardHandler)))
	t.Cleanup(l.Close)
	return l
}

func begin(l *Ledger, id, key string) (*Lease, error) {
	return l.Begin(store.Task{ID: id, RetryKey: []byte(key), Caller: "alice"}, &wire.Message{ID: "m"}, nil)
}

func status(state wire.State) Entry {
	return Entry{Kind: Update, Event: wire.Event{Status: &wire.StatusUpdate{Status: wire.Status{State: state}}}}
}

func chunk(text string) Entry {
	return Entry{Kind: Update, Event: wire.Event{Artifact: &wire.ArtifactUpdate{Append: true, Artifact: wire.Artifact{ID: "a", Parts: []wire.Part{wire.TextPart(text)}}}}}
}

func working(t *testing.T, l *Ledger, id string) *Lease {
	lease := must(begin(l, id, id))
	want(t, lease.Append(status(wire.StateWorking)), nil)
	want(t, lease.Flush(t.Context()), nil)
	return lease
}

func TestOneOfManyCallsGetsAKeyUntilItIsAbandoned(t *testing.T) {
	l := open(t, storetest.Config(t))
	winners := make(chan *Lease, 32)
	var calls sync.WaitGroup
	for i := range cap(winners) {
		calls.Go(func() {
			if lease, err := begin(l, strconv.Itoa(i), "key"); err == nil {
				winners <- lease
			} else if !errors.Is(err, ErrRetry) {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if len(winners) != 1 {
		t.Fatalf("%d calls may send the message", len(winners))
	}
	(<-winners).Abandon()
	must(begin(l, "again", "key"))
}

func TestALaterMessageTakesTheLeaseOnce(t *testing.T) {
	l := open(t, storetest.Config(t))
	first := working(t, l, "t")
	var stopped atomic.Bool
	first.OnLost(func() { stopped.Store(true) })
	second := must(l.Continue(t.Context(), "t", []byte("later")))
	want(t, first.Append(chunk("stale")), ErrLost)
	if !stopped.Load() {
		t.Error("the first holder was not stopped")
	}
	_, err := l.Continue(t.Context(), "t", []byte("later"))
	want(t, err, ErrRetry)

	want(t, second.Append(status(wire.StateCompleted)), nil)
	want(t, second.Flush(t.Context()), nil)
	for range 2 { // the refusal must not keep the key
		_, err = l.Continue(t.Context(), "t", []byte("too late"))
		want(t, err, ErrFinished)
	}
}

func TestAPausedReplicaCannotOverwriteItsSuccessor(t *testing.T) {
	cfg := storetest.Config(t)
	// On SQLite, opening the database again declares the first process dead.
	paused := working(t, open(t, cfg), "t")
	l := open(t, cfg)
	successor := must(l.Seize(t.Context(), "t"))
	want(t, successor.Append(chunk("new")), nil)
	want(t, successor.Flush(t.Context()), nil)

	want(t, paused.Append(chunk("old"), status(wire.StateFailed)), nil) // it cannot know yet
	want(t, paused.Flush(t.Context()), ErrLost)
	row := must(l.db.Read(t.Context()).Task("t"))
	if task := must(l.Load(t.Context(), &row, row.Seq)).Task; task.Status.State != wire.StateWorking || wire.Text(task.Artifacts[0].Parts) != "new" {
		t.Fatalf("the task is %s", wire.Marshal(&task))
	}
}

func TestAdoptTakesOnlyWhatNothingFollows(t *testing.T) {
	l := open(t, storetest.Config(t))
	working(t, l, "followed")
	l.release(working(t, l, "dropped"))
	finished := working(t, l, "finished")
	want(t, errors.Join(finished.Append(status(wire.StateCanceled)), finished.Flush(t.Context())), nil)
	adopted := make(chan string, 6)
	for range 2 {
		want(t, l.Adopt(t.Context(), func(lease *Lease) { adopted <- lease.Row.ID }), nil)
	}
	if len(adopted) != 1 || <-adopted != "dropped" {
		t.Fatal("the wrong tasks were adopted")
	}
}

func TestAWriteThatFailsHarmsNoOtherInItsCommit(t *testing.T) {
	l := open(t, storetest.Config(t))
	var calls sync.WaitGroup
	for i := range 40 {
		calls.Go(func() {
			if i%10 == 0 {
				if err := l.Write(func(*store.TaskTx) error { return io.ErrShortWrite }); !errors.Is(err, ErrUnwritable) {
					t.Errorf("got %v", err)
				}
			} else if _, err := begin(l, strconv.Itoa(i), strconv.Itoa(i)); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
}

// Entries of every size, read from any point, during or after their writing.
func TestAWatchYieldsEachEntryOnceAndInOrder(t *testing.T) {
	l := open(t, storetest.Config(t))
	random := rand.New(rand.NewPCG(4, 5))
	texts := make([]string, 150)
	for i := range texts {
		size := []int{0, 10, 3 << 10, maxOpening, 40 << 10, maxPiece - 100 + random.IntN(200)}[min(random.IntN(6), random.IntN(6))]
		texts[i] = strconv.Itoa(i) + strings.Repeat("x", size) + "\x1e\n"
	}
	var readers sync.WaitGroup
	read := func(watch *Watch, after int64) {
		readers.Go(func() {
			defer watch.Close()
			for {
				entries, err := watch.Next(t.Context())
				if err != nil {
					if !errors.Is(err, io.EOF) || after != int64(len(texts)+1) {
						t.Errorf("after entry %d: %v", after, err)
					}
					return
				}
				for _, entry := range entries {
					if after++; entry.Seq != after || entry.Event.Artifact != nil && wire.Text(entry.Event.Artifact.Artifact.Parts) != texts[after-1] {
						t.Errorf("entry %d is wrong", after)
						return
					}
				}
			}
		})
	}
	lease := must(begin(l, "t", "key"))
	read(lease.Watch(), 0)
	for i, text := range texts {
		want(t, lease.Append(chunk(text)), nil)
		if random.IntN(20) == 0 {
			want(t, lease.Flush(t.Context()), nil)
			after := random.Int64N(int64(i + 2))
			read(l.Watch("t", after), after)
		}
	}
	want(t, errors.Join(lease.Append(status(wire.StateCompleted)), lease.Flush(t.Context())), nil)
	read(l.Watch("t", 0), 0)
	readers.Wait()
}

func TestAnUpdateIsStoredWithoutItsIDsAndReadWithThem(t *testing.T) {
	l := open(t, storetest.Config(t))
	lease := must(begin(l, store.NewTaskID(), "key"))
	watch := lease.Watch()
	defer watch.Close()
	id, contextID := lease.Row.ID, lease.Row.Context()
	entries := []Entry{{Kind: Update, Event: wire.Event{Task: &wire.Task{}}}, chunk("a"), status(wire.StateCompleted)}
	for i := range entries {
		entries[i].Event.SetIDs(id, contextID)
	}
	want(t, errors.Join(lease.Append(entries...), lease.Flush(t.Context())), nil)

	row := must(l.db.Read(t.Context()).Task(id))
	if strings.Contains(string(row.Opening), id) {
		t.Errorf("the log repeats its task's id: %s", row.Opening)
	}
	live, stored := must(watch.Next(t.Context())), must(l.Read(t.Context(), &row, 0, row.Seq))
	if len(live) != len(entries) || len(stored) != len(entries) {
		t.Fatalf("got %d live and %d stored entries", len(live), len(stored))
	}
	for _, entry := range append(live, stored...) {
		if gotID, gotContext := entry.Event.IDs(); gotID != id || gotContext != contextID {
			t.Errorf("entry %d is of task %q in %q", entry.Seq, gotID, gotContext)
		}
	}
}

func TestOnlyAFreshChunkLeavesTheTimeOfChangeAlone(t *testing.T) {
	l := open(t, storetest.Config(t))
	lease := working(t, l, "t")
	for name, c := range map[string]struct {
		entry Entry
		age   store.Millis
		moves bool
	}{
		"a fresh chunk": {chunk("a"), -60_000, false},
		"a late chunk":  {chunk("b"), chunkAge, true},
		"a status":      {status(wire.StateWorking), -60_000, true},
	} {
		before := must(l.db.Read(t.Context()).Task("t"))
		for store.Now() == before.UpdatedAt {
			time.Sleep(time.Millisecond)
		}
		lease.Row.UpdatedAt = store.Now() - c.age
		want(t, errors.Join(lease.Append(c.entry), lease.Flush(t.Context())), nil)
		after := must(l.db.Read(t.Context()).Task("t"))
		if after.Seq != before.Seq+1 || after.Size <= before.Size || (after.UpdatedAt != before.UpdatedAt) != c.moves {
			t.Errorf("%s took the row from %+v to %+v", name, before.TaskProgress, after.TaskProgress)
		}
	}
}

func TestAChunkAloneIsFencedOutToo(t *testing.T) {
	cfg := storetest.Config(t)
	paused := working(t, open(t, cfg), "t")
	successor := must(open(t, cfg).Seize(t.Context(), "t"))
	want(t, paused.Append(chunk("old")), nil)
	want(t, paused.Flush(t.Context()), ErrLost)
	if task := must(successor.View(t.Context())).Task; len(task.Artifacts) > 0 {
		t.Errorf("the task is %s", wire.Marshal(&task))
	}
}
