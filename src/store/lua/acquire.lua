#!lua flags=allow-oom
-- Takes a partition's lock if it is free, if this replica had it last, or if it has the token that is known to be abandoned.
-- KEYS: lock, meta.  ARGV: replica, a random string, the lease in ms, the abandoned token or "".
-- Returns nil, or { token, fence }. The token is "<replica> <fence> <random>": a rollback may repeat the fence alone.
local current = redis.call("GET", KEYS[1])
if current and current ~= ARGV[4] and string.sub(current, 1, #ARGV[1] + 1) ~= ARGV[1] .. " " then
  return nil
end
local fence = redis.call("HINCRBY", KEYS[2], "fence", 1)
local token = string.format("%s %d %s", ARGV[1], fence, ARGV[2])
redis.call("SET", KEYS[1], token, "PX", ARGV[3])
return { token, fence }
