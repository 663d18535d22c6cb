#!lua flags=allow-oom
-- Deletes a BullMQ queue whose jobs are only waiting, active or completed. BullMQ's own obliterate takes several calls, the
-- first of which write, so one that is cut short leaves keys that nobody knows of.
-- KEYS: the queue's prefix, "<cluster>:<name>:".
for _, list in ipairs({ "wait", "active" }) do
  for _, id in ipairs(redis.call("LRANGE", KEYS[1] .. list, 0, -1)) do
    redis.call("UNLINK", KEYS[1] .. id, KEYS[1] .. id .. ":lock")
  end
end
for _, id in ipairs(redis.call("ZRANGE", KEYS[1] .. "completed", 0, -1)) do
  redis.call("UNLINK", KEYS[1] .. id)
end
for _, name in ipairs({ "wait", "active", "completed", "marker", "id", "meta", "events", "stalled", "stalled-check" }) do
  redis.call("UNLINK", KEYS[1] .. name)
end
