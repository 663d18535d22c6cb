#!lua flags=allow-oom
-- Ends a partition's migration from format 1. From then on, no process of that format starts on the cluster.
-- KEYS: the cluster's hash, the partition's meta, its outbox table.  ARGV: this release's format.
redis.call("DEL", KEYS[3])
redis.call("HSET", KEYS[1], "format", ARGV[1])
return redis.call("HSET", KEYS[2], "format", ARGV[1])
