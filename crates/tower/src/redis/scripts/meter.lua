-- The core's meter, kept in one string for each counter: its STATE, which begins with
-- how long the key is kept, and then its stamps.

-- Spends `cost` as of `since`, and tells from when to when it counts.
---@type fun(meter: Meter, cost: integer, since: number): number, number
local function spend(meter, cost, since)
  local each = meter.each
  meter.is_changed, meter.latest = true, max(meter.latest, since)
  meter.burst_full_at =
    min(max(meter.burst_full_at, since) + each * cost, meter.latest + each * LARGEST_BURST)
  if meter.burst > 0 then
    local start = max(meter.full_at, since)
    meter.full_at = start + each * cost
    return start, meter.full_at
  end
  -- What exceeds the limit is debt, which fills the windows that follow.
  local ends = since
  for left = cost, 1, -meter.count do
    ends = stamp_of(meter, ends)
    change(meter, ends, min(left, meter.count))
    ends = ends + meter.period
  end
  return since, ends
end

-- Ends the hold at this offset, and tells its cost and when it was reserved.
---@type fun(meter: Meter, at: integer): integer, number
local function let_go(meter, at)
  local _, cost, _, reserved = read(HOLD, meter.holds, at)
  meter.holds = sub(meter.holds, 1, at - 1) .. sub(meter.holds, at + HOLD_SIZE)
  meter.is_changed, meter.held = true, meter.held - cost
  return cost, reserved
end

---@type fun(index: integer): Meter
local function open(index)
  local count, period, burst, cost, allowed, tolerance, gap, spacing, forced, counts, wide, a, b =
    read(CHARGE, ARGV[3 + index])
  local full_at, burst_full_at, latest, next_departure, held, held_since = 0, 0, 0, 0, 0, 0
  local paused_until, step, step_until, holds, waiters, stamps = 0, 0, 0, '', '', ''
  if stored[index] then
    local _, rest
    _, full_at, burst_full_at, latest, next_departure, held, held_since, paused_until, step,
      step_until, holds, waiters, rest = read(STATE, stored[index])
    stamps = sub(stored[index], rest)
  end
  local meter = {
    count = count, period = period, burst = burst, cost = cost, allowed = allowed,
    tolerance = tolerance, gap = gap, spacing = spacing, is_forced = forced > 0, counts = counts,
    is_wide = wide > 0, first = a, second = b, each = ceil(period / count),
    capacity = burst > 0 and burst or allowed, is_changed = false,
    full_at = full_at, burst_full_at = burst_full_at, latest = latest, held = held,
    next_departure = next_departure, held_since = held_since, paused_until = paused_until,
    step = step, step_until = step_until, holds = holds, waiters = waiters, stamps = stamps,
  }
  open_window(meter)
  -- Holds are in the order in which they expire. An expired one counts as having arrived then.
  while meter.holds ~= '' do
    local _, _, ends = read(HOLD, meter.holds)
    if ends > now then break end
    spend(meter, (let_go(meter, 1)), ends)
  end
  if meter.stamps ~= '' then drop_oldest(meter, up_to(meter, now - period)) end
  return meter
end

---@type fun(m: Meter, index: integer)
local function save(m, index)
  if not m.is_changed then return end
  local newest = length(m) > 0 and stamp_at(m, length(m) - 1) or 0
  local ends = max(newest + m.period, m.full_at, m.burst_full_at, m.latest + m.gap, m.step_until)
  if m.held > 0 or m.waiters ~= '' then
    ends = max(ends, now + LEASE) + m.period + m.each * m.held
  end
  local state = pack(STATE, ends, m.full_at, m.burst_full_at, m.latest, m.next_departure, m.held,
    m.held_since, m.paused_until, m.step, m.step_until, #m.holds, m.holds, #m.waiters, m.waiters)
  local life = string.format('%d', ceil(max(ends - now, 0) / 1000) + leeway)
  redis.call('SET', KEYS[index], state .. m.stamps, 'PX', life)
end

---@type fun(meter: Meter): integer
local function used(meter)
  if meter.burst == 0 then return meter.held + length(meter) end
  return meter.held + ceil(max(meter.full_at - now, 0) / meter.each)
end

---@type fun(full_at: number, each: number, spare: integer, earliest: number): number
local function bucket_free_at(full_at, each, spare, earliest)
  return (spare >= 0 and full_at or max(full_at, earliest)) - each * spare
end

-- The earliest moment at which `cost` fits. A cost over the limit fits an empty meter.
---@type fun(meter: Meter, cost: integer): number
local function free_at(meter, cost)
  local held, each, at = meter.held, ceil(meter.period / meter.allowed), 0
  local spare = meter.capacity - held - min(cost, meter.capacity)
  -- What is held cannot count from before this.
  local earliest = max(meter.held_since, now - meter.period / 4)
  local last_to_leave = length(meter) - spare - 1
  if meter.burst > 0 then
    at = bucket_free_at(meter.full_at, each, spare, earliest)
  elseif last_to_leave >= 0 then
    local older = held > 0 and up_to(meter, earliest) or 0
    at = meter.period + (last_to_leave < older and stamp_at(meter, last_to_leave)
      or last_to_leave < older + held and earliest
      or stamp_at(meter, last_to_leave - held))
  end
  if meter.tolerance > 0 then
    at = min(at, bucket_free_at(meter.burst_full_at, each, meter.tolerance - held - cost, earliest))
  end
  if meter.gap > 0 then
    at = max(at, (held > 0 and max(meter.latest, earliest) or meter.latest) + meter.gap)
  end
  return spare < 0 and max(at, now + ASK_AGAIN) or at
end

-- Each counter of the first half of KEYS is given up to the one in the second half.
if operation == 'merge' then
  for index = 1, charges / 2 do
    if stored[index] then
      local from, into = open(index), open(index + charges / 2)
      copy_units(into, from, function(meter, stamp, units) spend(meter, units, stamp) end)
      spend(into, from.burst > 0 and used(from) or from.held, now)
      save(into, index + charges / 2)
      redis.call('DEL', KEYS[index])
    end
  end
  return {}
end

local meters = {}
for index = 1, charges do meters[index] = open(index) end

local function save_all()
  for index = 1, charges do save(meters[index], index) end
end
