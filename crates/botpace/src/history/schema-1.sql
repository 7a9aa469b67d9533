-- A bot is stored under its fingerprint, as a number. Times are in milliseconds since 1970.
CREATE TABLE bots (
    bot INTEGER PRIMARY KEY,
    platform TEXT NOT NULL,
    label TEXT NOT NULL,
    name TEXT,
    -- Whether the platform has ever accepted its token.
    is_accepted INTEGER NOT NULL,
    last_call_at INTEGER NOT NULL,
    -- The times of its newest rows that were removed for lack of room.
    calls_trimmed_at INTEGER,
    minutes_trimmed_at INTEGER
) STRICT;

-- Slow, refused and failed calls.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    bot INTEGER NOT NULL,
    route TEXT NOT NULL,
    chat TEXT NOT NULL,
    address TEXT,
    outcome TEXT NOT NULL,
    status INTEGER,
    cause TEXT,
    held_by TEXT,
    queued_ms INTEGER NOT NULL,
    waited_ms INTEGER NOT NULL,
    took_ms INTEGER NOT NULL,
    retry_after_ms INTEGER
) STRICT;
CREATE INDEX calls_by_bot ON calls (bot);

-- Traffic by the minute. The bot 0 is all bots together.
CREATE TABLE minutes (
    bot INTEGER NOT NULL,
    at INTEGER NOT NULL,
    -- botpace's own 429s have a row for each limit. The other counts are in the row with ''.
    refused_by TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    paced INTEGER NOT NULL,
    errors INTEGER NOT NULL,
    platform_429s INTEGER NOT NULL,
    own_429s INTEGER NOT NULL,
    longest_wait_ms INTEGER NOT NULL,
    -- The calls that belong in `calls`, and came too fast to be put there.
    unlisted INTEGER NOT NULL,
    PRIMARY KEY (bot, at, refused_by)
) STRICT, WITHOUT ROWID;
CREATE INDEX refusals ON minutes (at, own_429s) WHERE refused_by != '';
