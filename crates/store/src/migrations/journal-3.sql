-- A guard's grants. `keys` is a JSON object. A removed grant stays until `kept_until`.
CREATE TABLE grants (
    id INTEGER PRIMARY KEY,
    profile TEXT NOT NULL,
    keys TEXT NOT NULL,
    limit_name TEXT,
    percent INTEGER NOT NULL,
    reason TEXT NOT NULL,
    until INTEGER NOT NULL,
    kept_until INTEGER NOT NULL,
    revision INTEGER NOT NULL
) STRICT;
