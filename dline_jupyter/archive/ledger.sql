-- Every request. There is no foreign key, because statistics outlive a deleted conversation.
CREATE TABLE IF NOT EXISTS charges (
    at REAL NOT NULL,
    -- The date on the user's clock when the request began.
    day TEXT NOT NULL,
    conversation TEXT NOT NULL,
    purpose TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    -- NULL is unpriced.
    cost_usd REAL,
    seconds REAL NOT NULL,
    failed INTEGER NOT NULL
);

-- Running totals of `charges`, twice over: `account` is 'day' or 'conversation', and `name` says which one.
CREATE TABLE IF NOT EXISTS totals (
    account TEXT NOT NULL,
    name TEXT NOT NULL,
    model TEXT NOT NULL,
    purpose TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost_usd REAL NOT NULL,
    requests INTEGER NOT NULL,
    unpriced_requests INTEGER NOT NULL,
    seconds REAL NOT NULL,
    PRIMARY KEY (account, name, model, purpose)
) WITHOUT ROWID;

-- From the start of a conversation's first request to the end of its last.
CREATE TABLE IF NOT EXISTS spans (
    conversation TEXT PRIMARY KEY,
    began REAL NOT NULL,
    ended REAL NOT NULL,
    last_day TEXT NOT NULL
) WITHOUT ROWID;

CREATE TRIGGER IF NOT EXISTS add_up AFTER INSERT ON charges BEGIN
    INSERT INTO totals
    SELECT
        account, name, new.model, new.purpose,
        new.input_tokens, new.cache_read_tokens, new.cache_write_tokens, new.output_tokens,
        coalesce(new.cost_usd, 0), 1, new.cost_usd IS NULL, new.seconds
    FROM (SELECT 'day' AS account, new.day AS name UNION ALL SELECT 'conversation', new.conversation)
    WHERE true
    ON CONFLICT (account, name, model, purpose) DO UPDATE SET
        input_tokens = input_tokens + excluded.input_tokens,
        cache_read_tokens = cache_read_tokens + excluded.cache_read_tokens,
        cache_write_tokens = cache_write_tokens + excluded.cache_write_tokens,
        output_tokens = output_tokens + excluded.output_tokens,
        cost_usd = cost_usd + excluded.cost_usd,
        requests = requests + 1,
        unpriced_requests = unpriced_requests + excluded.unpriced_requests,
        seconds = seconds + excluded.seconds;

    INSERT INTO spans VALUES (new.conversation, new.at, new.at + new.seconds, new.day)
    ON CONFLICT (conversation) DO UPDATE SET
        began = min(began, excluded.began),
        ended = max(ended, excluded.ended),
        last_day = max(last_day, excluded.last_day);
END;
