-- The core's enforcer. A charge's `first` is 1 for a shadow limit, its `second` is its kind of
-- sanction, and the sanction's pauses follow. To admit, the last of KEYS keeps the reply, in case
-- the call is repeated.

local PASS, LATER, NEVER = 0, 1, 2
local ATTEMPTS, BLOCK = 2, 1
local PAUSES_AT = 13 * 8

---@type fun(meter: Meter): number?
local function paused_until(meter)
  return meter.second > 0 and meter.first == 0 and meter.paused_until > now and meter.paused_until or nil
end

---@type fun(meter: Meter): number
local function fits_at(meter)
  return max(free_at(meter, meter.cost), paused_until(meter) or now)
end

-- A counter's standing, and what this call did to it.
---@type fun(meter: Meter, objected: boolean, since: number?, ends: number?, step: integer?): string
local function row(meter, objected, since, ends, step)
  local paused, count = paused_until(meter), used(meter)
  local remaining = paused and 0 or max(meter.capacity - count, 0)
  local gains_at = max(free_at(meter, remaining + 1), paused or now)
  return pack('<ddddddddd', objected and 1 or 0, fits_at(meter) - now, count, remaining,
    gains_at - now, (paused or now) - now, since or 0, ends or 0, step or -1)
end

---@type fun(meter: Meter, ends: number, step: integer)
local function pause(meter, ends, step)
  meter.is_changed, meter.paused_until, meter.step = true, ends, step
  meter.step_until = ends > 0 and ends + meter.each * meter.capacity or 0
end

-- Punishes or counts an attempt that this limit refused. Returns the step of a new penalty.
---@type fun(meter: Meter, check: string): integer?
local function penalise(meter, check)
  if meter.second > 0 and meter.first == 0 then
    local pauses = (#check - PAUSES_AT) / 8
    if pauses == 0 or meter.second == BLOCK and meter.paused_until > now then return end
    local step = meter.second ~= BLOCK and meter.step_until > now and min(meter.step + 1, 255) or 0
    local span = read('<d', check, PAUSES_AT + min(step, pauses - 1) * 8 + 1)
    pause(meter, max(meter.paused_until, now + span), step)
    return step
  elseif meter.second == 0 and meter.counts == ATTEMPTS and meter.cost <= meter.capacity then
    -- The meter ends up just full, and not in debt.
    spend(meter, meter.cost, now)
    drop_oldest(meter, length(meter) - meter.count)
    meter.full_at = min(meter.full_at, now + meter.each * meter.capacity)
  end
end

---@type fun(): string
local function admit()
  local decision, culprit, objections, rows = PASS, 0, {}, ''
  for index, meter in ipairs(meters) do
    local never = meter.cost > meter.capacity
    objections[index] = never or fits_at(meter) > now
    if objections[index] and meter.first == 0 and decision ~= NEVER then
      decision, culprit = never and NEVER or LATER, index - 1
    end
  end
  for index, meter in ipairs(meters) do
    local since, ends, step
    if decision == PASS and not objections[index] then
      since, ends = spend(meter, meter.cost, now)
      pause(meter, 0, 0)
    elseif decision ~= NEVER and objections[index] then
      step = penalise(meter, ARGV[3 + index])
    elseif decision == LATER and meter.counts == ATTEMPTS then
      spend(meter, meter.cost, now)
    end
    rows = rows .. row(meter, objections[index], since, ends, step)
  end
  save_all()
  return pack('<dd', decision, culprit) .. rows
end

-- Here `first` and `second` are the span over which a payment counts. Tells if a pause has ended.
---@type fun(meter: Meter): boolean
local function refund(meter)
  local since, was_paused = meter.first, meter.paused_until > now
  if meter.burst > 0 then
    meter.full_at = meter.full_at - max(meter.second - max(since, now), 0)
  else
    change(meter, stamp_of(meter, since), -meter.cost)
  end
  pause(meter, 0, 0)
  return was_paused
end

if operation == 'usage' then
  return row(meters[1], meters[1].cost > meters[1].capacity or fits_at(meters[1]) > now)
elseif operation == 'punish' then
  if meters[1].paused_until <= now then pause(meters[1], now + first, second) end
  save_all()
  return ''
elseif stored[#KEYS] then
  return stored[#KEYS]
end

local reply = ''
if operation == 'admit' then
  reply = admit()
else
  for _, meter in ipairs(meters) do reply = reply .. pack('<d', refund(meter) and 1 or 0) end
  save_all()
end
redis.call('SET', KEYS[#KEYS], reply, 'PX', '3000')
return reply
