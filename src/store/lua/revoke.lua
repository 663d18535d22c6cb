#!lua flags=allow-oom
-- Revokes tokens, and notes that the cluster has had some.
-- KEYS: the tokens, the cluster's hash.  ARGV: their digests.
-- Returns how many there were.
redis.call("HSET", KEYS[2], "guarded", 1)
return redis.call("HDEL", KEYS[1], unpack(ARGV))
