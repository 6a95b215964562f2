CREATE TABLE agents (
    id         TEXT PRIMARY KEY,
    version    BIGINT NOT NULL,
    removed    BOOLEAN NOT NULL,
    card_url   TEXT NOT NULL,
    domain_id  TEXT NOT NULL,
    domain     TEXT NOT NULL,
    blocking   BOOLEAN NOT NULL,
    state      TEXT NOT NULL,
    awaits     TEXT NOT NULL,
    found_at   BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    name_key   TEXT NOT NULL,
    record     BYTEA NOT NULL,
    model      BYTEA NOT NULL
);
CREATE INDEX agents_version ON agents (version);
CREATE INDEX agents_domain ON agents (domain_id);
CREATE INDEX agents_name ON agents (name_key);

CREATE TABLE card_copies (
    id       BIGSERIAL PRIMARY KEY,
    agent_id TEXT NOT NULL,
    name     TEXT NOT NULL,
    seen_at  BIGINT NOT NULL,
    revision TEXT NOT NULL,
    replaced BOOLEAN NOT NULL,
    facts    BYTEA NOT NULL,
    model    BYTEA NOT NULL,
    raw      BYTEA NOT NULL
);
CREATE UNIQUE INDEX card_copies_name ON card_copies (agent_id, name);

CREATE TABLE review_notices (
    owner      TEXT NOT NULL,
    sent_until BIGINT NOT NULL
);
INSERT INTO review_notices (owner, sent_until) VALUES ('', 0);
