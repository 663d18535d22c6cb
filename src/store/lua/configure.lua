-- Makes a tenant file the cluster's own.
-- KEYS: the cluster's configuration.
-- ARGV: its checksum, its partitions as MessagePack, and either "" or, for a file that must not undo a newer one, when it was written in ms.
-- Returns { verdict, serial }. The verdict is "applied", "unchanged" or "outdated".
local current = redis.call("HMGET", KEYS[1], "serial", "checksum", "at", "seen:" .. ARGV[1])
local serial = tonumber(current[1] or "0")
if current[2] == ARGV[1] then
  return { "unchanged", serial }
end
if ARGV[3] ~= "" and serial > 0 and (current[4] or tonumber(ARGV[3]) < tonumber(current[3])) then
  return { "outdated", serial }
end
local time = redis.call("TIME")
local now = string.format("%d", time[1] * 1000 + math.floor(time[2] / 1000))
redis.call("HSET", KEYS[1], "serial", serial + 1, "checksum", ARGV[1], "partitions", ARGV[2], "at", now, "seen:" .. ARGV[1], 1)
return { "applied", serial + 1 }
