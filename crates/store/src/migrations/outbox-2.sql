-- `key` is a hash of a platform and a bot. `data` is JSON.
CREATE TABLE audiences (
    key   INTEGER PRIMARY KEY,
    bytes INTEGER NOT NULL,
    data  TEXT NOT NULL
) STRICT;

CREATE TABLE members (
    audience INTEGER NOT NULL,
    chat     TEXT NOT NULL,
    left_out INTEGER NOT NULL,
    data     TEXT NOT NULL,
    PRIMARY KEY (audience, chat)
) STRICT, WITHOUT ROWID;
CREATE INDEX members_left_out ON members (audience, chat) WHERE left_out;
