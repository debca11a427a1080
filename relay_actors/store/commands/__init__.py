"""One typed command for each script: what it is sent, which keys it touches, its shard, and what its reply means."""
