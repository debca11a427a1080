"""A typed signature for each script: what it is sent, which keys it touches and which shard it goes to."""
