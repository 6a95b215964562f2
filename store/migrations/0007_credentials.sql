CREATE TABLE credentials (
    name           TEXT PRIMARY KEY,
    version        BIGINT NOT NULL,
    settings       TEXT NOT NULL,
    sealed         BYTEA NOT NULL,
    renewing_until BIGINT NOT NULL,
    created_by     TEXT NOT NULL,
    created_at     BIGINT NOT NULL
);
