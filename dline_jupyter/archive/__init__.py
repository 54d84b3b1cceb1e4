"""The record on disk: conversations and the request ledger, in SQLite."""
