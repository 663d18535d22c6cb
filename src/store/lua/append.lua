#!lua flags=allow-oom
-- Adds an envelope to an inbox. It passes when Redis is full, since reports and releases are what frees memory.
-- KEYS: inbox.  ARGV: the envelope.
-- Returns its id.
return redis.call("XADD", KEYS[1], "*", "e", ARGV[1])
