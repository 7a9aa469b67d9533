-- Most calls cost 1 and fit exact windows that have no penalty on record. They are admitted here,
-- as `admit` would, because Lua takes longer to build a meter than Redis takes to store it.
--
-- The reply is the time, and then for each charge its counter's oldest stamp and number of stamps.

if operation == 'admit' then
  if stored[#KEYS] then return stored[#KEYS] end
  local STATE_SIZE, STEP_UNTIL_AT = 88, 73
  local stamp = pack('<d', now)
  local reply, fits = stamp, true
  local rewritten, lives = { false, false, false, false }, { false, false, false, false }
  for index = 1, charges do
    local count, period, burst, cost = read('<dddd', ARGV[3 + index])
    local value = stored[index] or string.rep('\0', STATE_SIZE) .. pack('<d', 0)
    local size, cut = #value, STATE_SIZE + 1
    fits = burst == 0 and cost == 1 and count <= LARGEST_EXACT and size > STATE_SIZE
      and read('<d', value, size - 7) <= now and read('<d', value, cut) >= 0
    if not fits then break end
    local step_until, oldest = read('<dxxxxxxxxd', value, STEP_UNTIL_AT)
    while oldest <= now - period do
      cut = cut + 8
      oldest = cut < size and read('<d', value, cut) or now
    end
    local total = (size + 9 - cut) / 8
    fits = step_until == 0 and total <= count
    if not fits then break end
    -- A key is given half a window to spare, so that most calls only add their stamps.
    if cut > STATE_SIZE + 1 or read('<d', value) < now + period then
      local kept_until = pack('<d', now + period * 1.5)
      rewritten[index] = kept_until .. sub(value, 9, STATE_SIZE) .. sub(value, cut) .. stamp
      lives[index] = string.format('%d', ceil(period * 1.5 / 1000) + leeway)
    end
    reply = reply .. pack('<dd', oldest, total)
  end
  if fits then
    for index = 1, charges do
      if rewritten[index] then
        redis.call('PSETEX', KEYS[index], lives[index], rewritten[index])
      else
        redis.call('APPEND', KEYS[index], stamp)
      end
    end
    redis.call('SETEX', KEYS[#KEYS], '3', reply)
    return reply
  end
end
