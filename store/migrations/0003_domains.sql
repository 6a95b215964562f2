CREATE TABLE domains (
    id            TEXT PRIMARY KEY,
    url           TEXT NOT NULL,
    origin        TEXT NOT NULL,
    host          TEXT NOT NULL,
    added_by      TEXT NOT NULL,
    added_at      BIGINT NOT NULL,
    approver      TEXT NOT NULL,
    owner         TEXT NOT NULL,
    requested     BIGINT NOT NULL,
    served        BIGINT NOT NULL,
    next_at       BIGINT NOT NULL,
    crawled_at    BIGINT NOT NULL,
    found_at      BIGINT NOT NULL,
    downloaded_at BIGINT NOT NULL,
    failures      BIGINT NOT NULL,
    cards         BIGINT NOT NULL,
    problems      BIGINT NOT NULL,
    outcome       TEXT NOT NULL,
    detail        TEXT NOT NULL
);
CREATE INDEX domains_next_at ON domains (next_at);
CREATE INDEX domains_troubled ON domains (id) WHERE problems > 0;

CREATE TABLE fetches (
    domain_id     TEXT NOT NULL REFERENCES domains (id) ON DELETE CASCADE,
    url           TEXT NOT NULL,
    kind          TEXT NOT NULL,
    outcome       TEXT NOT NULL,
    detail        TEXT NOT NULL,
    problem       BOOLEAN NOT NULL,
    since         BIGINT NOT NULL,
    found         BOOLEAN NOT NULL,
    max_age       BIGINT NOT NULL,
    etag          TEXT NOT NULL,
    last_modified TEXT NOT NULL,
    digest        TEXT NOT NULL,
    body          BYTEA,
    PRIMARY KEY (domain_id, url, kind)
);
