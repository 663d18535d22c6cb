#!lua flags=allow-oom
-- Extends a lease, or ends it if the length is 0.
-- KEYS: lock.  ARGV: token, the lease in ms.
-- Returns nil if the lock is not this token's; else the server's time, { seconds, microseconds }.
if redis.call("GET", KEYS[1]) ~= ARGV[1] then
  return nil
end
redis.call("PEXPIRE", KEYS[1], ARGV[2])
return redis.call("TIME")
