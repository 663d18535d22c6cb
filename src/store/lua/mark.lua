#!lua flags=allow-oom
-- A write that leaves nothing. WAIT and WAITAOF cover all that Redis took up to their own connection's last write.
-- KEYS: a key that nothing else uses.
redis.call("SET", KEYS[1], "")
redis.call("DEL", KEYS[1])
