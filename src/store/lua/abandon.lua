#!lua flags=allow-oom
-- Removes the answers that nobody has taken from a BullMQ reply queue, and then the queue, if nothing else is in it.
-- KEYS: the reply queues by the end of their answers; the queue's prefix, "<cluster>:<name>:".  ARGV: its name; the time.
local ends = redis.call("ZSCORE", KEYS[1], ARGV[1])
if not ends or tonumber(ends) > tonumber(ARGV[2]) then
  return
end
local queue = KEYS[2]
local waiting = redis.call("LRANGE", queue .. "wait", 0, -1)
redis.call("UNLINK", queue .. "wait")
for _, id in ipairs(waiting) do
  if string.sub(id, 1, 7) == "answer-" then
    redis.call("UNLINK", queue .. id)
  else
    redis.call("RPUSH", queue .. "wait", id)
  end
end
redis.call("ZREM", KEYS[1], ARGV[1])
for _, state in ipairs({ "wait", "active", "prioritized", "delayed", "waiting-children", "completed", "failed" }) do
  if redis.call("EXISTS", queue .. state) == 1 then
    return
  end
end
redis.call("UNLINK", queue .. "id", queue .. "marker", queue .. "events")
-- Its other fields are its owner's settings.
redis.call("HDEL", queue .. "meta", "opts.maxLenEvents")
