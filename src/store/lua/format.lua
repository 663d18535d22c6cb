#!lua flags=allow-oom
-- Notes which format is stored, even in a full Redis.
-- KEYS: the cluster's hash, or a partition's meta.  ARGV: this release's format.
return redis.call("HSET", KEYS[1], "format", ARGV[1])
