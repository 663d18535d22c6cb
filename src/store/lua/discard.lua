#!lua flags=allow-oom
-- Deletes a BullMQ queue whose jobs are only ever waiting or active. BullMQ's own obliterate takes several calls, the
-- first of which write, so one that is cut short leaves keys that nobody knows of.
-- KEYS: the queue's prefix, "<cluster>:<name>:".
for _, list in ipairs({ "wait", "active" }) do
  for _, id in ipairs(redis.call("LRANGE", KEYS[1] .. list, 0, -1)) do
    redis.call("UNLINK", KEYS[1] .. id, KEYS[1] .. id .. ":lock")
  end
end
for _, name in ipairs({ "wait", "active", "marker", "id", "meta", "events", "stalled", "stalled-check" }) do
  redis.call("UNLINK", KEYS[1] .. name)
end
