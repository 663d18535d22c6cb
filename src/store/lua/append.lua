#!lua flags=allow-oom
-- Adds an entry to an inbox or to the dead letters. It passes when Redis is full, since that is what frees memory.
-- KEYS: the stream.  ARGV: the entry.
-- Returns its id.
return redis.call("XADD", KEYS[1], "*", "e", ARGV[1])
