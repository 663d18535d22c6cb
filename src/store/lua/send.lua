#!lua flags=allow-oom
-- Adds a sender's envelope to an inbox, unless that is long and has no reader: heartbeats alone would fill Redis in time.
-- KEYS: inbox, lock.  ARGV: the envelope, the most entries.
-- Returns its id, or an error that starts with UNREAD.
if redis.call("EXISTS", KEYS[2]) == 0 and redis.call("XLEN", KEYS[1]) >= tonumber(ARGV[2]) then
  return redis.error_reply("UNREAD no replica holds the partition")
end
return redis.call("XADD", KEYS[1], "*", "e", ARGV[1])
