#!lua flags=allow-oom
-- Commits one step: changed rows, replies and the inbox's cursor, all or none.
-- KEYS: lock, meta, inbox, then one key for each operation.
-- ARGV: token, the expected commit number, the expected cursor, the new cursor, the lease in ms,
--       then for each operation: its command, and its operands in one string, each after its length in four bytes.
--       HISTORY adds a page of events and trims its stream: the oldest id to keep, the id, the page.
-- Standbys are sent the commit number, and the command, key and operands of each change to a table, joined in the same way.
-- Returns the new commit number, or an error that starts with FENCED, STALE or INVALID.
local TYPES = { HSET = "hash", HDEL = "hash", XADD = "stream", PEXPIRE = "stream", DEL = "stream" }
local FIRST_KEY, FIRST_OPERATION = 4, 6
-- unpack takes fewer than 8,000 values. An even number keeps ids with their rows.
local CHUNK = 1000

if redis.call("GET", KEYS[1]) ~= ARGV[1] then
  return redis.error_reply("FENCED the lock is no longer this replica's")
end
local meta = redis.call("HMGET", KEYS[2], "commit", "cursor")
if (meta[1] or "0") ~= ARGV[2] or (meta[2] or "0-0") ~= ARGV[3] then
  return redis.error_reply("STALE the store is not where this replica left it")
end

-- A script that fails midway keeps its writes, so everything is checked before the first.
local function is(key, wanted)
  local found = redis.call("TYPE", key).ok
  return found == "none" or found == wanted
end
local valid = is(KEYS[3], "stream") and string.match(ARGV[4], "^%d+%-%d+$") and string.match(ARGV[5], "^%d+$")
if not valid or #ARGV ~= FIRST_OPERATION - 1 + 2 * (#KEYS - FIRST_KEY + 1) then
  return redis.error_reply("INVALID arguments")
end
local operations, read = {}, struct.unpack
for key = FIRST_KEY, #KEYS do
  local first = FIRST_OPERATION + 2 * (key - FIRST_KEY)
  local command, joined, operands, count, at = ARGV[first], ARGV[first + 1], {}, 0, 1
  while at <= #joined do
    count = count + 1
    operands[count], at = read("<I4c0", joined, at)
  end
  local known = (command == "HISTORY" and count == 3) or (TYPES[command] and is(KEYS[key], TYPES[command]))
  if not known or (command == "HSET" and count % 2 == 1) then
    return redis.error_reply("INVALID operation on " .. KEYS[key])
  end
  operations[#operations + 1] = { command, KEYS[key], operands }
end

for _, operation in ipairs(operations) do
  local command, key, operands = unpack(operation)
  if command == "HISTORY" then
    -- Nothing depends on it, so it may fail alone.
    redis.pcall("XADD", key, "MINID", operands[1], operands[2], "p", operands[3])
  else
    for first = 1, math.max(1, #operands), CHUNK do
      redis.call(command, key, unpack(operands, first, math.min(first + CHUNK - 1, #operands)))
    end
  end
end

if ARGV[4] ~= ARGV[3] then
  redis.call("HSET", KEYS[2], "cursor", ARGV[4])
  redis.call("XTRIM", KEYS[3], "MINID", ARGV[4])
  redis.call("XDEL", KEYS[3], ARGV[4])
end
redis.call("PEXPIRE", KEYS[1], ARGV[5])
local commit = redis.call("HINCRBY", KEYS[2], "commit", 1)

-- An ACL may forbid channels. The token says whether its holder could subscribe to one.
local channel = KEYS[1] .. ":" .. ARGV[1]
if string.find(ARGV[1], "+present", 1, true) and (redis.pcall("PUBSUB", "SHARDNUMSUB", channel)[2] or 0) > 0 then
  local parts = {}
  local function add(part)
    parts[#parts + 1] = struct.pack("<I4", #part)
    parts[#parts + 1] = part
  end
  add(string.format("%d", commit))
  for index, operation in ipairs(operations) do
    if TYPES[operation[1]] == "hash" then
      add(operation[1])
      add(operation[2])
      add(ARGV[FIRST_OPERATION + 2 * index - 1])
    end
  end
  redis.pcall("SPUBLISH", channel, table.concat(parts))
end
return commit
