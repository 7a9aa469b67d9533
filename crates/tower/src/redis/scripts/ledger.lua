-- The core's ledger. After the counters, KEYS has the line if `first` is 1, and then the scopes.

local NOW, LATER, FROZEN, BUSY = 0, 1, 2, 3
local SUCCESSES, CATCH_UP = 1, 4000
local WAITER, WAITER_SIZE = '<ddd', 24
-- A slot is kept for the node that has waited longest, from EARLY before it is due until GRACE
-- after. Other nodes are told to ask again in YIELD.
local EARLY, GRACE, YIELD = 10000, 50000, 2000
-- A lane is passed by the one above it for this many slots.
local LANE_WORTH = 9

local lease, line = ARGV[2], first > 0 and charges + 1

---@type fun(meter: Meter): integer?
local function find_hold(meter)
  return (string.find(meter.holds, lease, 1, true))
end

---@type fun(meter: Meter, cost: integer, reserved: number)
local function hold(meter, cost, reserved)
  meter.holds = meter.holds .. pack(HOLD, lease, cost, now + LEASE, reserved)
  meter.is_changed, meter.held = true, meter.held + cost
end

-- Takes `asker` off the list of those who wait. Tells its rank, and whether another's is better.
---@type fun(meter: Meter, asker: number): number, boolean
local function leave_waiters(meter, asker)
  local rank, best, others = now + asker % 4 * LANE_WORTH * meter.each, math.huge, ''
  for at = 1, #meter.waiters, WAITER_SIZE do
    local who, its_rank, due = read(WAITER, meter.waiters, at)
    if due + GRACE > now and who == asker then
      rank = its_rank
    elseif due + GRACE > now then
      others = others .. sub(meter.waiters, at, at + WAITER_SIZE - 1)
      if due - EARLY <= now then best = min(best, its_rank) end
    end
  end
  meter.is_changed, meter.waiters = meter.is_changed or others ~= meter.waiters, others
  return rank, best < rank
end

-- `asker` is a node's number times four, plus its call's lane.
---@type fun(can_wait: boolean, asker: number): table
local function reserve(can_wait, asker)
  local reply, longest, its_rank = { NOW, 0, 0 }, now, 0
  for index = 1, charges do reply[3 + index] = used(meters[index]) end
  if line and stored[line] == lease or charges > 0 and find_hold(meters[1]) then
    return { reply, '' }
  end
  for index = charges + first + 1, #KEYS do
    if stored[index] then
      return { { FROZEN, 0, (redis.call('PTTL', KEYS[index]) + 1) * 1000 }, stored[index] }
    end
  end
  for index, meter in ipairs(meters) do
    local rank, must_yield = leave_waiters(meter, asker)
    local at = free_at(meter, meter.cost)
    if can_wait then at = max(at, meter.next_departure, must_yield and now + YIELD or 0) end
    if at > longest and not meter.is_forced then
      longest, its_rank, reply[1], reply[2], reply[3] = at, rank, LATER, index - 1, ceil(at - now)
    end
  end
  if reply[1] == LATER then
    local meter = meters[reply[2] + 1]
    if can_wait then
      meter.is_changed, meter.waiters = true, meter.waiters .. pack(WAITER, asker, its_rank, longest)
    end
  elseif line and stored[line] then
    reply[1] = BUSY
  else
    for _, meter in ipairs(meters) do
      if meter.held == 0 then meter.held_since = now end
      hold(meter, meter.cost, now)
      if meter.spacing > 0 then
        meter.next_departure = min(max(meter.next_departure, now - CATCH_UP), now) + meter.spacing
      end
    end
    if line then redis.call('SET', KEYS[line], lease, 'PX', LEASE / 1000) end
  end
  save_all()
  return { reply, '' }
end

-- The earliest moment at which a charge fits once `ahead` other units have gone.
---@type fun(meter: Meter, ahead: integer): number
local function free_behind(meter, ahead)
  ahead = max(ahead - max(meter.tolerance - 1, 0), 0)
  local capacity = meter.capacity
  local wanted = ahead + min(capacity, meter.cost)
  local rounds = math.floor(max(wanted - 1, 0) / capacity)
  local units, rest = wanted - rounds * capacity, meter.period * rounds
  if meter.burst > 0 then
    units, rest = min(wanted, capacity), ceil(meter.period / meter.allowed) * max(wanted - capacity, 0)
  end
  return max(max(free_at(meter, 1), now) + meter.gap * ahead, max(free_at(meter, units), now) + rest)
end

if operation == 'reserve' then return reserve(second > 0, (read('<d', ARGV[3], 25))) end

if operation == 'usage' then
  local reply = {}
  for index, meter in ipairs(meters) do
    reply[index] = { used(meter), ceil(free_behind(meter, meter.first) - now) }
  end
  return reply
end

-- The rest report on a lease. `second` says that it has presumably arrived, or was rejected.
for _, meter in ipairs(meters) do
  local at = find_hold(meter)
  if at then
    local cost, reserved = let_go(meter, at)
    if operation == 'renew' and second > 0 and meter.is_wide then
      spend(meter, cost, now)
    elseif operation == 'renew' then
      hold(meter, cost, reserved)
    elseif operation == 'settle' and not (second > 0 and meter.counts == SUCCESSES) then
      spend(meter, cost, max(now - meter.first, reserved))
    end
  end
end
save_all()
if line and stored[line] == lease then
  redis.call('PEXPIRE', KEYS[line], operation == 'renew' and LEASE / 1000 or 0)
end
return {}
