CREATE TABLE sessions (
    hash        BYTEA PRIMARY KEY,
    link        BOOLEAN NOT NULL,
    token_hash  BYTEA,
    name        TEXT NOT NULL,
    caller      TEXT NOT NULL,
    role        TEXT NOT NULL,
    group_names TEXT,
    expires_at  BIGINT NOT NULL
);
CREATE INDEX sessions_expires_at ON sessions (expires_at);
