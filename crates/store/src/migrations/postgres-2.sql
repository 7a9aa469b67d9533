-- `key` is a hash of a platform and a bot. `bytes` is what its members take. `data` is JSON.
CREATE TABLE audiences (
    key   bigint PRIMARY KEY,
    bytes bigint NOT NULL,
    data  text NOT NULL
) WITH (fillfactor = 50);

-- As bytes, chats sort alike in every locale.
CREATE TABLE members (
    audience bigint NOT NULL,
    chat     bytea NOT NULL,
    left_out boolean NOT NULL,
    data     text NOT NULL,
    PRIMARY KEY (audience, chat)
);
CREATE INDEX members_left_out ON members (audience, chat) WHERE left_out;
