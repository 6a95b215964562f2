CREATE TABLE vectors (
    model      TEXT NOT NULL,
    content    BYTEA NOT NULL,
    vector     BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (content, model)
);
