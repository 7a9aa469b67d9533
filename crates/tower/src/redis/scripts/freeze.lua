-- Freezes a scope for ARGV[2] milliseconds, unless it is frozen for longer. ARGV[1] is the note.

if redis.call('PTTL', KEYS[1]) > tonumber(ARGV[2]) then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
