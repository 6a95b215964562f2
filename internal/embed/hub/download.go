package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const (
	// stallTimeout gives up on a silent connection. A slow one may take as long as it needs.
	stallTimeout = time.Minute
	// maxAttempts covers a dropped connection and a damaged partial file. A hub
	// that is down is for the caller to try again later.
	maxAttempts = 3
	// maxFileBytes is four times the multilingual model.
	maxFileBytes     = 2 << 30
	progressInterval = 2 * time.Second

	sha256Digits = 2 * sha256.Size
	gitDigits    = 2 * sha1.Size
)

var (
	errDigest   = errors.New("the download does not match its digest")
	errStalled  = fmt.Errorf("nothing arrived for %v", stallTimeout)
	errTooLarge = fmt.Errorf("it is larger than the limit of %d GiB", maxFileBytes>>30)
)

// download is one file on its way to path.
type download struct {
	client            *http.Client
	url, path, digest string
	log               *slog.Logger
}

func (d download) run(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Dir(d.path), 0o755); err != nil {
		return err
	}
	partial := d.path + ".partial"
	var err error
	for range maxAttempts {
		var resumed bool
		if resumed, err = d.extend(ctx, partial); err == nil {
			err = verify(partial, d.digest)
		}
		if err == nil {
			// No sync is needed, since every use checks the digest again.
			return os.Rename(partial, d.path)
		}
		_, refused := errors.AsType[statusError](err)
		damaged := errors.Is(err, errDigest) || errors.Is(err, errTooLarge)
		if damaged {
			if err := os.Remove(partial); err != nil {
				return err
			}
		}
		if refused || damaged && !resumed || ctx.Err() != nil {
			break
		}
	}
	return err
}

// extend appends the rest of the file to what partial already holds.
func (d download) extend(ctx context.Context, partial string) (resumed bool, err error) {
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	offset, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return false, err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url, nil)
	if err != nil {
		return false, err
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := d.client.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusRequestedRangeNotSatisfiable: // It was all there.
		return true, nil
	case http.StatusPartialContent:
	case http.StatusOK:
		offset = 0
		if err := file.Truncate(0); err != nil {
			return false, err
		}
	default:
		return false, refusalOf(response)
	}

	p := &progress{log: d.log, watchdog: watchdog, done: offset, total: offset + response.ContentLength}
	if p.total > maxFileBytes {
		return false, errTooLarge
	}
	_, err = io.Copy(io.MultiWriter(io.NewOffsetWriter(file, offset), p), response.Body)
	return offset > 0, err
}

// progress watches the bytes of a download go by.
type progress struct {
	log         *slog.Logger
	watchdog    *time.Timer
	done, total int64
	reported    time.Time
}

func (p *progress) Write(chunk []byte) (int, error) {
	const megabyte = 1_000_000
	p.watchdog.Reset(stallTimeout)
	if p.done += int64(len(chunk)); p.done > maxFileBytes {
		return 0, errTooLarge
	}
	if total := max(p.total, p.done); total >= megabyte && (p.done == p.total || time.Since(p.reported) >= progressInterval) {
		p.reported = time.Now()
		p.log.Info("downloading the embedding model", "progress", fmt.Sprintf("%d of %d MB", p.done/megabyte, total/megabyte))
	}
	return len(chunk), nil
}

func verify(path, digest string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	if len(digest) == gitDigits {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		sum = sha1.New()
		fmt.Fprintf(sum, "blob %d\x00", info.Size())
	}
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != digest {
		return errDigest
	}
	return nil
}
