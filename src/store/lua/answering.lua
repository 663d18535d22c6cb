#!lua flags=allow-oom
-- Notes until when a BullMQ reply queue's answers are kept.
-- KEYS: the reply queues by the end of their answers; the queue's list of waiting jobs.  ARGV: its name; that time.
-- Returns how many jobs wait in it.
redis.call("ZADD", KEYS[1], "GT", ARGV[2], ARGV[1])
return redis.call("LLEN", KEYS[2])
