-- One row for each message that opened a task, or might have. Ids are ordered
-- by time, so retry_key is the only index that is written at random.
CREATE TABLE tasks (
    id               TEXT PRIMARY KEY,
    retry_key        BYTEA NOT NULL UNIQUE,
    caller           TEXT NOT NULL,
    agent_id         TEXT NOT NULL,
    skill_id         TEXT NOT NULL,
    revision         TEXT NOT NULL,
    signing_key      TEXT NOT NULL,
    credential       TEXT NOT NULL,
    extensions       TEXT NOT NULL,
    context_id       TEXT NOT NULL,
    created_at       BIGINT NOT NULL,
    owner            TEXT NOT NULL,
    lease            BIGINT NOT NULL,
    agent_task_id    TEXT NOT NULL DEFAULT '',
    agent_context_id TEXT NOT NULL DEFAULT '',
    refs             TEXT NOT NULL DEFAULT '',
    state            TEXT NOT NULL DEFAULT 'sending',
    seq              BIGINT NOT NULL DEFAULT 0,
    size             BIGINT NOT NULL DEFAULT 0,
    updated_at       BIGINT NOT NULL DEFAULT 0,
    opening          BYTEA
);
-- No condition is a list: SQLite would build a table of it at every write.
CREATE INDEX tasks_agent ON tasks (agent_id, id);
CREATE INDEX tasks_caller ON tasks (caller, updated_at, id) WHERE state <> 'sending' AND state <> 'replied' AND state <> 'refused';
CREATE INDEX tasks_caller_agent ON tasks (caller, agent_id, updated_at, id) WHERE state <> 'sending' AND state <> 'replied' AND state <> 'refused';
CREATE INDEX tasks_caller_state ON tasks (caller, state, updated_at, id) WHERE state <> 'completed' AND state <> 'sending';
CREATE INDEX tasks_state ON tasks (state, id) WHERE state <> 'completed';
CREATE INDEX tasks_context ON tasks (caller, context_id, id) WHERE context_id <> '';
CREATE INDEX tasks_context_changed ON tasks (caller, context_id, updated_at, id) WHERE context_id <> '';

-- A task's log after what fits in tasks.opening. A segment is the entries of
-- one commit, up to and including seq; a large one is cut into pieces.
CREATE TABLE task_segments (
    task_id TEXT NOT NULL,
    seq     BIGINT NOT NULL,
    piece   BIGINT NOT NULL,
    size    BIGINT NOT NULL,
    body    BYTEA NOT NULL,
    PRIMARY KEY (task_id, seq, piece)
);

-- One row for each later message to a task.
CREATE TABLE task_follow_ups (
    retry_key BYTEA PRIMARY KEY,
    task_id   TEXT NOT NULL,
    lease     BIGINT NOT NULL,
    outcome   BIGINT NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX task_follow_ups_task ON task_follow_ups (task_id);

-- The outbox is the task's log; a webhook is a position in it.
CREATE TABLE webhooks (
    task_id      TEXT NOT NULL,
    id           TEXT NOT NULL,
    caller       TEXT NOT NULL,
    host         TEXT NOT NULL,
    sealed       BYTEA NOT NULL,
    owner        TEXT NOT NULL,
    lease        BIGINT NOT NULL,
    seq          BIGINT NOT NULL,
    state        TEXT NOT NULL DEFAULT 'active',
    delivered    BIGINT NOT NULL DEFAULT 0,
    failures     BIGINT NOT NULL DEFAULT 0,
    last_error   TEXT NOT NULL DEFAULT '',
    attempted_at BIGINT NOT NULL DEFAULT 0,
    retry_at     BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (task_id, id)
);
CREATE INDEX webhooks_active ON webhooks (owner) WHERE state = 'active';
