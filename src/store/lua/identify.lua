#!lua flags=allow-oom
-- Gives a cluster its format version and id, unless it has them.
-- KEYS: the cluster's hash.  ARGV: this release's format, a random id.
-- Returns { format, id }.
redis.call("HSETNX", KEYS[1], "format", ARGV[1])
redis.call("HSETNX", KEYS[1], "id", ARGV[2])
return redis.call("HMGET", KEYS[1], "format", "id")
