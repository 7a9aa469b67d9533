-- Times are milliseconds since 1970. `data` is JSON. Tokens, queued calls and files are encrypted.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

CREATE TABLE jobs (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    queue    INTEGER,
    finished INTEGER,
    data     TEXT NOT NULL
) STRICT;
CREATE INDEX jobs_by_end ON jobs (finished, queue);
CREATE INDEX jobs_by_queue ON jobs (queue) WHERE queue IS NOT NULL;

-- Stages: 0 behind, 1 ready, 2 claimed, 3 flying, 4 sent, 5 failed, 6 unknown, 7 expired, 8 cancelled.
CREATE TABLE items (
    job     INTEGER NOT NULL,
    number  INTEGER NOT NULL,
    stage   INTEGER NOT NULL,
    chat    TEXT NOT NULL,
    line    INTEGER,
    due     INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    data    TEXT NOT NULL,
    PRIMARY KEY (job, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX items_due ON items (job, due, number) WHERE stage = 1;
CREATE INDEX items_expiring ON items (job, expires, number) WHERE stage <= 1;
CREATE INDEX items_held ON items (job, number) WHERE stage IN (2, 3);
CREATE INDEX items_in_line ON items (job, line, stage, number) WHERE line IS NOT NULL AND stage <= 3;

CREATE TABLE receipts (
    key    TEXT PRIMARY KEY,
    job    INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    digest TEXT NOT NULL
) STRICT;
CREATE INDEX receipts_by_job ON receipts (job, number);

CREATE TABLE files (
    id    INTEGER PRIMARY KEY,
    job   INTEGER REFERENCES jobs ON DELETE CASCADE,
    begun INTEGER NOT NULL
) STRICT;
CREATE INDEX files_by_job ON files (job);

CREATE TABLE chunks (
    file  INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
    place INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (file, place)
) STRICT;
