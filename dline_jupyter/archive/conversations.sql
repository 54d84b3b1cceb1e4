CREATE TABLE IF NOT EXISTS conversations (
    id TEXT PRIMARY KEY,
    -- A subagent's conversation belongs to the one that started it.
    parent TEXT REFERENCES conversations ON DELETE CASCADE,
    -- The last notebook to use it, if any has.
    notebook TEXT NOT NULL,
    head INTEGER NOT NULL,
    -- The head. In format 1, as it was before a replay moved it back.
    reached INTEGER NOT NULL,
    updated REAL NOT NULL
) WITHOUT ROWID;

-- An append-only tree. A parent of 0 is the root.
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY,
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    parent INTEGER NOT NULL,
    at REAL NOT NULL,
    -- A prompt's first words, so that conversations can be listed without reading them.
    title TEXT,
    entry BLOB NOT NULL,
    -- A result before it was shaped for the model, where that differs.
    original BLOB
);
CREATE INDEX IF NOT EXISTS entries_by_conversation ON entries (conversation, parent);

-- The notebook cells that used a conversation in format 1. Their turns get records when they are next opened.
CREATE TABLE IF NOT EXISTS cells (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    cell TEXT NOT NULL,
    notebook TEXT NOT NULL,
    -- Whether this cell began the conversation with /clear.
    began INTEGER NOT NULL,
    PRIMARY KEY (cell, conversation, notebook)
) WITHOUT ROWID;

-- Summaries that a compaction has paid for, kept until it takes effect.
CREATE TABLE IF NOT EXISTS intermediates (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    key TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (conversation, key)
);

-- What the meter last learned about each model, for the next conversation to start from.
CREATE TABLE IF NOT EXISTS calibrations (
    origin TEXT PRIMARY KEY,
    ratio REAL NOT NULL,
    setup_ratio REAL NOT NULL
) WITHOUT ROWID;
