-- Ends a freeze, or empties a counter.

redis.call('DEL', KEYS[1])
return 1
