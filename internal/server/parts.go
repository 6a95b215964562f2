package server

import (
	"context"
	"path/filepath"

	"a2aregistry/a2aproxy"
	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/crawler"
	"a2aregistry/credential"
	"a2aregistry/index"
	"a2aregistry/internal/embed"
	"a2aregistry/internal/outbound"
	"a2aregistry/store"
)

func (s *Server) openStorage(ctx context.Context) error {
	lock, err := lockFolder(s.config.Data)
	if err != nil {
		return err
	}
	s.onClose(lock.Close)
	if s.box, err = s.config.openBox(); err != nil {
		return err
	}
	if s.db, err = store.Open(ctx, s.config.database()); err != nil {
		return err
	}
	s.onClose(s.db.Close)
	if len(s.config.EarlierSecrets) == 0 {
		return nil
	}
	changed, err := s.db.Reseal(ctx, s.box.Reseal)
	s.log.Info("sealed stored secrets with the current REGISTRY_SECRET", "changed", changed)
	return err
}

func (s *Server) openNetwork(context.Context) error {
	roots, err := s.config.roots()
	if err != nil {
		return err
	}
	if s.webhooks, err = s.config.openWebhookGuard(roots); err != nil {
		return err
	}
	s.guard = outbound.New(outbound.Config{AllowNetworks: s.config.AllowNetworks, RootCAs: roots})
	s.onClose(func() error {
		s.guard.Close()
		s.webhooks.Close()
		return nil
	})
	return nil
}

func (s *Server) openIdentity(ctx context.Context) (err error) {
	if s.tokens, err = auth.OpenTokens(ctx, s.db, s.log); err != nil {
		return err
	}
	if s.vault, err = credential.Open(ctx, s.db, s.box, s.guard, s.log); err != nil {
		return err
	}
	s.loops = append(s.loops, s.tokens.Run, s.vault.Run)
	return s.tokens.EnsureAdmin(ctx, s.config.AdminToken, s.config.Data)
}

func (s *Server) openCatalog(ctx context.Context) (err error) {
	settings := index.Config{Dir: filepath.Join(s.config.Data, index.DirName), DB: s.db, Log: s.log}
	if s.config.Embedding != embed.Off {
		options := s.config.EmbeddingOptions
		options.Log = s.log
		settings.LoadModel = func(ctx context.Context) (index.Model, error) { return embed.Open(ctx, s.config.Embedding, options) }
	}
	if s.index, err = index.Open(settings); err != nil {
		return err
	}
	s.onClose(s.index.Close)
	s.catalog, err = catalog.Open(ctx, catalog.Config{
		DB: s.db, Index: s.index, Credentials: s.vault, PolicyFile: s.config.PolicyFile, DataDir: s.config.Data, Log: s.log,
		RefusalRetention: s.config.RefusalRetention, AuditRetention: s.config.AuditRetention,
		Webhook: catalog.Webhook{URL: s.config.ReviewWebhook, Secret: s.config.ReviewWebhookSecret, Client: s.webhooks.Client(outbound.Private)},
	})
	if err != nil {
		return err
	}
	s.mirror, err = s.db.Mirror(ctx, []store.Reload{s.tokens.Reload, s.catalog.Reload}, []store.Reload{s.vault.Sync, s.catalog.Sync})
	if err != nil {
		return err
	}
	s.loops = append(s.loops, s.index.Run, s.catalog.Run, s.mirror.Run)
	return nil
}

// openTraffic opens the two parts that call agents.
func (s *Server) openTraffic(ctx context.Context) (err error) {
	agents := upstream.New(s.guard)
	s.onClose(func() error {
		agents.Close()
		return nil
	})
	s.crawler = crawler.New(crawler.Config{
		DB: s.db, Catalog: s.catalog, Guard: s.guard, Vault: s.vault, UserAgent: "a2a-registry/" + s.config.Version, Log: s.log,
		Extended: func(ctx context.Context, endpoint card.Endpoint, reach outbound.Reach, grant credential.Grant) ([]byte, error) {
			return agents.ExtendedCard(ctx, &upstream.Target{Endpoint: endpoint, Reach: reach, Grant: grant})
		},
	})
	s.proxy, err = a2aproxy.New(ctx, a2aproxy.Config{
		DB: s.db, Box: s.box, Catalog: s.catalog, Vault: s.vault, Agents: agents, Webhooks: s.webhooks, Log: s.log,
		Retention: s.config.TaskRetention, UnreachableAfter: s.config.UnreachableAfter, AgentConcurrency: s.config.AgentConcurrency,
	})
	if err != nil {
		return err
	}
	s.loops = append(s.loops, s.crawler.Run, s.proxy.Run)
	return nil
}
