#!lua flags=allow-oom
-- Adds to, picks from and removes from the lists of ids that were given to equal AMQP messages.
-- KEYS: one list for each operation.
-- ARGV: how long a list lasts, in ms; then for each operation "add", "pick" or "remove", and an id or an entry.
-- Returns, for each: the entry that it added, picked or removed, or "" if there was none to remove.
-- An entry is "<id> <server>". Another server's may be back although it was removed, so it is not picked.
local server = string.match(redis.call("INFO", "server"), "run_id:(%x+)")
local entries = {}
for index, key in ipairs(KEYS) do
  local operation, operand = ARGV[2 * index], ARGV[2 * index + 1]
  if operation == "remove" then
    entries[index] = redis.call("LREM", key, 1, operand) == 1 and operand or ""
  else
    -- In turn, so that each copy that comes again gets another.
    entries[index] = operation == "pick" and redis.call("LMOVE", key, key, "LEFT", "RIGHT") or ""
    if string.match(entries[index], "%S+$") ~= server then
      entries[index] = operand .. " " .. server
      redis.call("RPUSH", key, entries[index])
    end
    redis.call("PEXPIRE", key, ARGV[1])
  end
end
return entries
