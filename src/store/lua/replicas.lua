#!lua flags=allow-oom
-- Notes that a replica lives and how many partitions it holds, and forgets those that have gone quiet.
-- KEYS: the live replicas.  ARGV: replica, its number of partitions, how long the note lasts in ms (0 removes it).
-- Returns the other live replicas' numbers of partitions.
local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call("HSET", KEYS[1], ARGV[1], string.format("%d %d", ARGV[2], now + ARGV[3]))
local entries, loads = redis.call("HGETALL", KEYS[1]), {}
for i = 1, #entries, 2 do
  local load, expiry = string.match(entries[i + 1], "(%d+) (%d+)")
  if tonumber(expiry) <= now then
    redis.call("HDEL", KEYS[1], entries[i])
  elseif entries[i] ~= ARGV[1] then
    loads[#loads + 1] = tonumber(load)
  end
end
return loads
