#!lua flags=allow-oom
-- Gives a repeatable job of BullMQ 5 what BullMQ 6 needs to make its next ticks: a job scheduler's name, data and count.
-- KEYS: the queue's repeatable jobs; this one's hash.  ARGV: its key; the name and the data of its first tick.
-- Returns the time of the tick that is due, or nil if the job was removed or is a job scheduler of its own.
local due = redis.call("ZSCORE", KEYS[1], ARGV[1])
local fields = redis.call("HMGET", KEYS[2], "ic", "converted")
if not due or (fields[1] and not fields[2]) then
  return nil
end
redis.call("HSET", KEYS[2], "name", ARGV[2], "data", ARGV[3], "ic", 1, "converted", 1)
return due
