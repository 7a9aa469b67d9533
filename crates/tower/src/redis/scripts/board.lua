-- The notes that nodes leave for each other: one for each subject, each with an end.

local head, order, ends, texts = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local PAGE, KEPT_FOR = 500, 31 * 24 * 3600
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local reply = {}

if ARGV[1] == 'read' then
  local known_epoch, after, new_epoch = ARGV[2], ARGV[3], ARGV[4]
  -- A new epoch tells every node that Redis has lost its data.
  redis.call('HSETNX', head, 'epoch', new_epoch)
  local epoch = redis.call('HGET', head, 'epoch')
  for _, subject in ipairs(redis.call('ZRANGEBYSCORE', ends, '-inf', now, 'LIMIT', 0, PAGE)) do
    redis.call('ZREM', order, subject)
    redis.call('ZREM', ends, subject)
    redis.call('HDEL', texts, subject)
  end
  after = epoch == known_epoch and after or 0
  local notes = {}
  local found = redis.call('ZRANGEBYSCORE', order, '(' .. after, '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE)
  for at = 1, #found, 2 do
    local left = math.max(redis.call('ZSCORE', ends, found[at]) - now, 0)
    notes[#notes + 1] = { tonumber(found[at + 1]), left, redis.call('HGET', texts, found[at]) }
  end
  reply = { epoch, notes }
elseif ARGV[1] == 'post' or redis.call('HEXISTS', texts, ARGV[2]) == 0 then
  local subject, text, life = ARGV[2], ARGV[3], ARGV[4]
  redis.call('ZADD', order, redis.call('HINCRBY', head, 'last', 1), subject)
  redis.call('ZADD', ends, now + life, subject)
  redis.call('HSET', texts, subject, text)
end

for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, KEPT_FOR) end
return reply
