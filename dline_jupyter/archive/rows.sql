-- The replies to rows. `key` is a digest of the model, the prompt, the schema and the row, which are not kept.
CREATE TABLE IF NOT EXISTS row_replies (
    key BLOB NOT NULL UNIQUE,
    reply TEXT NOT NULL
);
