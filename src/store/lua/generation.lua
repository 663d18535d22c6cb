#!lua flags=allow-oom
-- Counts a heartbeat of the current generation, which is this Redis process. "0" is all before the first heartbeat.
-- KEYS: the cluster's generations.
-- Returns { the current generation, { generation, heartbeats, ... } }.
local current = string.match(redis.call("INFO", "server"), "run_id:(%w%w%w%w%w%w%w%w)") or "0"
redis.call("HSETNX", KEYS[1], "0", 0)
redis.call("HINCRBY", KEYS[1], current, 1)
return { current, redis.call("HGETALL", KEYS[1]) }
