-- Keys, limits and classes are 64-bit hashes. Times are nanoseconds since 1970.

CREATE TABLE spends (
    lease    INTEGER NOT NULL,
    limit_id INTEGER NOT NULL,
    key      INTEGER NOT NULL,
    count    INTEGER NOT NULL,
    period   INTEGER NOT NULL,
    burst    INTEGER,          -- NULL for a sliding window
    cost     INTEGER NOT NULL,
    since    INTEGER,          -- NULL while the call is in flight
    until    INTEGER NOT NULL,
    PRIMARY KEY (lease, limit_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX spends_by_end ON spends (until);
CREATE INDEX spends_by_key ON spends (key);

CREATE TABLE freezes (
    class    INTEGER NOT NULL,
    key      INTEGER NOT NULL,
    until    INTEGER NOT NULL,
    long     INTEGER NOT NULL,
    platform TEXT NOT NULL,
    bot      TEXT NOT NULL,
    scope    TEXT NOT NULL,
    subject  TEXT NOT NULL,
    PRIMARY KEY (class, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX freezes_by_end ON freezes (until);

CREATE TABLE aliases (
    alias INTEGER PRIMARY KEY,
    key   INTEGER NOT NULL,
    until INTEGER NOT NULL
) STRICT;
CREATE INDEX aliases_by_end ON aliases (until);
CREATE INDEX aliases_by_key ON aliases (key);

CREATE TABLE penalties (
    limit_id   INTEGER NOT NULL,
    key        INTEGER NOT NULL,
    step       INTEGER NOT NULL,
    until      INTEGER NOT NULL,
    kept_until INTEGER NOT NULL,
    platform   TEXT NOT NULL,
    bot        TEXT NOT NULL,
    scope      TEXT NOT NULL,
    subject    TEXT NOT NULL,
    PRIMARY KEY (limit_id, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX penalties_by_end ON penalties (kept_until);
