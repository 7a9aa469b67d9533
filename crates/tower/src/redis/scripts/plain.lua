-- Most calls fit windows that have no penalty on record. They are admitted here, as `admit` would,
-- because Lua takes longer to build a meter than Redis takes to store it.

local STATE_SIZE, STEP_UNTIL_AT, PASS_SIZE = 80, 65, 16

---@type fun(): string?
local function admit_plainly()
  local stamp, reply = pack('<d', now), string.rep('\0', PASS_SIZE)
  local writes = { false, false, false, false, false, false, false, false }
  for place = 1, charges do
    local count, period, burst, cost = read('<dddd', ARGV[3 + place])
    local value, oldest = stored[place], now
    local size = value and #value or STATE_SIZE
    local newest = size > STATE_SIZE and read('<d', value, size - 7) or 0
    if burst > 0 or newest > now or value and read('<d', value, STEP_UNTIL_AT) > 0 then return end
    if newest <= now - period then
      value = string.rep('\0', STATE_SIZE)
    else
      local cut = STATE_SIZE + 1
      oldest = read('<d', value, cut)
      while oldest <= now - period do
        cut = cut + 8
        oldest = read('<d', value, cut)
      end
      if cut > STATE_SIZE + 1 then value = sub(value, 1, STATE_SIZE) .. sub(value, cut) end
    end
    local total = (#value - STATE_SIZE) / 8 + cost
    if total > count or cost == 0 then return end
    value = value .. (cost == 1 and stamp or string.rep(stamp, cost))
    local over = total + cost - count
    local fits_in = over > 0 and read('<d', value, STATE_SIZE + over * 8 - 7) + period - now or 0
    writes[2 * place - 1], writes[2 * place] = value, ceil(period / 1000) + slack
    reply = reply .. pack('<ddddddddd',
      0, fits_in, total, count - total, oldest + period - now, 0, now, now + period, -1)
  end
  for place = 1, charges do
    redis.call('SET', KEYS[place], writes[2 * place - 1], 'PX', writes[2 * place])
  end
  redis.call('SET', KEYS[#KEYS], reply, 'PX', '3000')
  return reply
end

if operation == 'admit' then
  local reply = stored[#KEYS] or admit_plainly()
  if reply then return reply end
end
