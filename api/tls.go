package api

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// certificateRefresh is short beside the days by which a renewal comes early.
const certificateRefresh = time.Minute

// LoadTLS serves the certificate chain and key in two PEM files. It reads them
// again from time to time, so a renewal needs no restart.
func LoadTLS(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	return loadTLS(certFile, keyFile, log, certificateRefresh)
}

func loadTLS(certFile, keyFile string, log *slog.Logger, every time.Duration) (*tls.Config, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return fmt.Errorf("load the TLS certificate %q and its key %q: %w", certFile, keyFile, err)
		}
		current.Store(&certificate)
		return nil
	}
	if err := load(); err != nil {
		return nil, err
	}
	refresh := rate.Sometimes{Interval: every}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		refresh.Do(func() {
			if err := load(); err != nil {
				log.Warn("keeping the last good certificate", "error", err)
			}
		})
		return current.Load(), nil
	}}, nil
}
