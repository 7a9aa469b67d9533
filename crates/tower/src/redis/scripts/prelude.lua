-- What every script on meters begins with. Times are microseconds.
--
-- KEYS: a counter for each charge, then what the operation needs.
-- ARGV: the operation, the lease, the clock with three numbers for the operation, then the charges.

local LEASE, ASK_AGAIN, LARGEST_BURST = 10000000, 5000, 16
local LARGEST_EXACT = 25000
local CHARGE, STATE = '<ddddddddddddd', '<ddddddddddI4c0I4c0'
local HOLD, HOLD_SIZE = '<c8ddd', 32
local pack, read, sub = struct.pack, struct.unpack, string.sub
local min, max, ceil = math.min, math.max, math.ceil

local operation, charges = ARGV[1], #ARGV - 3
local now, first, second = read('<ddd', ARGV[3])
-- Keys expire on Redis's clock, so under the caller's they get an hour more.
local leeway = now > 0 and 3600000 or 1
if now == 0 then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end
local stored = redis.call('MGET', unpack(KEYS))
