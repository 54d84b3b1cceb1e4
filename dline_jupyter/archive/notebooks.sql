-- Where each notebook stands. It has its own head, so that no other notebook can move it.
CREATE TABLE IF NOT EXISTS notebooks (
    id INTEGER PRIMARY KEY,
    -- Empty if it was never known, or another notebook has since taken the name.
    path TEXT NOT NULL,
    -- The cell that last loaded Dline, which tells a notebook that was never saved from its namesakes.
    loader TEXT NOT NULL,
    conversation TEXT NOT NULL,
    head INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS notebooks_by_path ON notebooks (path);

-- The records that a notebook's cells have held, each with the entry at which it leaves the conversation.
CREATE TABLE IF NOT EXISTS records (
    notebook INTEGER NOT NULL REFERENCES notebooks ON DELETE CASCADE,
    id TEXT NOT NULL,
    cell TEXT NOT NULL,
    conversation TEXT NOT NULL,
    entry INTEGER NOT NULL,
    -- NULL once its conversation is deleted. The row stays, so that the notebook's copy is not read back in.
    body BLOB,
    PRIMARY KEY (notebook, id)
);
CREATE INDEX IF NOT EXISTS records_by_id ON records (id);
CREATE INDEX IF NOT EXISTS records_by_cell ON records (cell);

CREATE TRIGGER IF NOT EXISTS forget AFTER DELETE ON conversations BEGIN
    UPDATE records SET body = NULL WHERE conversation = old.id;
END;

-- What the agent's Python last left in each file, which tells its work from the user's edits.
CREATE TABLE IF NOT EXISTS written (
    path TEXT PRIMARY KEY,
    digest TEXT NOT NULL
) WITHOUT ROWID;
