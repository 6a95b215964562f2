package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/index/scorch"
	bleveapi "github.com/blevesearch/bleve_index_api"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/time/rate"
)

// layout names the fields, analysis, weights and stored values of this build.
// Change it with any of them, and every index is rebuilt at its next start.
const layout = "5"

const layoutKey = "layout"

// flushTimeout keeps a full disk from holding up a shutdown. What is not
// flushed is indexed again at the next start.
const flushTimeout = 10 * time.Second

// lockTimeout is how long another process gets to let go of the index.
const lockTimeout = time.Second

// Bleve's defaults, 10 and 2,000, rewrite all of a small index at every change,
// and leave a large one with a dozen segments in which to look up each word.
// These leave half as many, and rewrite about a hundred skills at any size.
const segmentsPerTier, smallestTier = 2, 200

// storage is the Bleve index on disk.
type storage struct {
	bleve bleve.Index
	core  bleveapi.Index
}

// storageOptions lets a batch return before it is on disk, which is safe
// because the database is the truth.
func storageOptions() map[string]any {
	return map[string]any{
		"unsafe_batch": true, "bolt_timeout": lockTimeout.String(), "asyncErrorCallbackName": pauseOnError(),
		"scorchMergePlanOptions": map[string]any{"MaxSegmentsPerTier": segmentsPerTier, "FloorSegmentSize": smallestTier},
	}
}

// pauseOnError names a callback, which Bleve takes only through a package
// variable. Its writers try again as soon as the callback returns, so without
// the pause a full disk would keep two cores busy.
var pauseOnError = sync.OnceValue(func() string {
	const name = "pause"
	report := rate.Sometimes{Interval: time.Minute}
	scorch.RegistryAsyncErrorCallbacks[name] = func(err error, _ string) {
		report.Do(func() { slog.Warn("the search index cannot be written, and is kept in memory meanwhile", "error", err) })
		time.Sleep(time.Second)
	}
	return name
})

// openStorage opens the index in dir, or starts an empty one in its place.
func openStorage(dir string, log *slog.Logger) (*storage, error) {
	s, err := reopen(dir)
	if err == nil {
		return s, nil
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errors.New("another process is using it")
	}
	if name := foreignFile(dir); name != "" {
		return nil, fmt.Errorf("%s is not part of a search index, and a rebuild would delete it; move it, or choose another folder with --data", name)
	}
	if !errors.Is(err, bleve.ErrorIndexPathDoesNotExist) {
		log.Warn("the search index cannot be used and will be rebuilt", "cause", err)
	}
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	created, err := bleve.NewUsing(dir, bleve.NewIndexMapping(), scorch.Name, scorch.Name, storageOptions())
	if err != nil {
		return nil, err
	}
	if err := created.SetInternal([]byte(layoutKey), []byte(layout)); err != nil {
		return nil, errors.Join(err, created.Close())
	}
	return wrap(created)
}

// foreignFile returns the path of something in dir that Bleve did not put there.
func foreignFile(dir string) string {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return dir
	}
	for _, entry := range entries {
		if name := entry.Name(); name != "index_meta.json" && name != "store" {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

func reopen(dir string) (_ *storage, err error) {
	// Bolt panics on some damaged pages, and reads past the end of a short file.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("damaged: %v", cause)
		}
	}()
	if err := readDirectory(dir); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	// A segment that a crash left half written is not missed. The loss of one in
	// use makes the index fail to open, or open without it.
	damaged, _ := damagedSegments(dir) // opening reports a missing folder
	for _, path := range damaged {
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	opened, err := bleve.OpenUsing(dir, storageOptions())
	if err != nil {
		return nil, err
	}
	if found, err := opened.GetInternal([]byte(layoutKey)); err != nil || string(found) != layout {
		return nil, errors.Join(fmt.Errorf("it has layout %q, not %q", found, layout), err, opened.Close())
	}
	return wrap(opened)
}

// readDirectory visits every page of Bleve's list of segments. Bleve opens with
// only some of them, and damage that its writer meets later leaves the file locked,
// so that nothing more is saved and closing never ends.
func readDirectory(dir string) error {
	db, err := bolt.Open(filepath.Join(dir, "store", "root.bolt"), 0, &bolt.Options{ReadOnly: true, Timeout: lockTimeout})
	if err != nil {
		return err
	}
	defer db.Close()
	var visit func(name []byte, bucket *bolt.Bucket) error
	visit = func(_ []byte, bucket *bolt.Bucket) error {
		return bucket.ForEachBucket(func(name []byte) error { return visit(name, bucket.Bucket(name)) })
	}
	return db.View(func(tx *bolt.Tx) error {
		if info, err := os.Stat(db.Path()); err != nil || info.Size() < tx.Size() {
			return errors.Join(errors.New("its list of segments is cut short"), err)
		}
		return tx.ForEach(visit)
	})
}

func wrap(opened bleve.Index) (*storage, error) {
	core, err := opened.Advanced()
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return &storage{opened, core}, nil
}

// damagedSegments lists the files that fail their checksum, which Bleve writes
// but never reads.
func damagedSegments(dir string) ([]string, error) {
	files, err := os.ReadDir(filepath.Join(dir, "store"))
	var damaged []string
	for _, file := range files {
		if path := filepath.Join(dir, "store", file.Name()); filepath.Ext(path) == ".zap" && !intact(path) {
			damaged = append(damaged, path)
		}
	}
	return damaged, err
}

// Check says why the index in dir, which must not be open, would be rebuilt.
// It changes nothing.
func Check(dir string) error {
	damaged, err := damagedSegments(dir)
	if err != nil {
		return errors.New("there is none")
	}
	if len(damaged) > 0 {
		return fmt.Errorf("the segment %s is damaged", filepath.Base(damaged[0]))
	}
	return nil
}

// intact reports whether a segment ends with the CRC of all that precedes it.
func intact(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	sum := crc32.NewIEEE()
	if _, err := io.CopyN(sum, file, info.Size()-crc32.Size); err != nil {
		return false
	}
	var want uint32
	return binary.Read(file, binary.BigEndian, &want) == nil && want == sum.Sum32()
}

// snapshot returns the index as it is now. The caller closes it.
func (s *storage) snapshot() (*scorch.IndexSnapshot, error) {
	reader, err := s.core.Reader()
	if err != nil {
		return nil, err
	}
	return reader.(*scorch.IndexSnapshot), nil
}

// close waits until earlier batches are on disk.
func (s *storage) close() error {
	flushed := make(chan error, 1)
	batch := bleveapi.NewBatch()
	batch.SetInternal([]byte(layoutKey), []byte(layout))
	batch.SetPersistedCallback(func(err error) { flushed <- err })
	err := s.core.Batch(batch)
	if err == nil {
		select {
		case err = <-flushed:
		case <-time.After(flushTimeout):
			err = errors.New("timed out writing the search index")
		}
	}
	return errors.Join(err, s.bleve.Close())
}
