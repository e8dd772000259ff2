"""Where each table and column comes from."""
