-- When the journal was last written. A start before that shows that the clock was set back.
CREATE TABLE clock (written INTEGER NOT NULL) STRICT;
INSERT INTO clock VALUES (0);
