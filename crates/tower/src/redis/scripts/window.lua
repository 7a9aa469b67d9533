-- The core's sliding window. A meter's `stamps` has one of two forms:
--
-- * Exact: the time from which each unit counts, oldest first.
-- * In slices, for a count above LARGEST_EXACT: the mark -1, how many units have left, and then for
--   each slice its end and how many units have come up to then.

---@alias Meter table A charge, with the state of its counter.

local SLICES, SLICE, SLICE_SIZE, NO_SLICES = 1024, '<dd', 16, pack('<dd', -1, 0)

-- Slices are numbered from 1. Number 0 gives the mark, and the units that have left.
---@type fun(stamps: string, number: integer): number, number
local function slice(stamps, number)
  local ends, total = read(SLICE, stamps, number * SLICE_SIZE + 1)
  return ends, total
end

-- How many of the numbers from 1 to `high` pass a test that only the first ones pass.
---@type fun(high: integer, passes: fun(number: integer): boolean): integer
local function count_first(high, passes)
  local low = 0
  if high == 0 or passes(high) then return high end
  if not passes(1) then return 0 end
  while low < high do
    local middle = ceil((low + high) / 2)
    if passes(middle) then low = middle else high = middle - 1 end
  end
  return low
end

-- How many slices have an end (`field` 1) or a total (`field` 2) of at most `value`.
---@type fun(stamps: string, field: integer, value: number): integer
local function slices_up_to(stamps, field, value)
  return count_first(#stamps / SLICE_SIZE - 1, function(number)
    return select(field, slice(stamps, number)) <= value
  end)
end

-- How many units are in the first `slices` slices.
---@type fun(stamps: string, slices: integer): integer
local function units_in(stamps, slices)
  return select(2, slice(stamps, slices)) - select(2, slice(stamps, 0))
end

---@type fun(meter: Meter): integer
local function length(meter)
  if not meter.is_sliced then return #meter.stamps / 8 end
  return units_in(meter.stamps, #meter.stamps / SLICE_SIZE - 1)
end

-- The stamp of the unit at an index, from 0.
---@type fun(meter: Meter, index: integer): number
local function stamp_at(meter, index)
  local stamps = meter.stamps
  if not meter.is_sliced then return (read('<d', stamps, index * 8 + 1)) end
  return (slice(stamps, slices_up_to(stamps, 2, select(2, slice(stamps, 0)) + index) + 1))
end

-- How many units have a stamp no later than `time`.
---@type fun(meter: Meter, time: number): integer
local function up_to(meter, time)
  local stamps = meter.stamps
  if meter.is_sliced then return units_in(stamps, slices_up_to(stamps, 1, time)) end
  return count_first(#stamps / 8, function(number) return read('<d', stamps, number * 8 - 7) <= time end)
end

-- The stamp that a unit gets if it counts from `time`.
---@type fun(meter: Meter, time: number): number
local function stamp_of(meter, time)
  if not meter.is_sliced then return time end
  local each = ceil(meter.period / SLICES)
  return time + (each - math.fmod(time, each)) % each
end

-- Adds units with this stamp or, if `units` is negative, takes out up to so many of them.
---@type fun(meter: Meter, stamp: number, units: integer)
local function change(meter, stamp, units)
  local stamps, through = meter.stamps, up_to(meter, stamp)
  local older = units > 0 and not meter.is_sliced and through or up_to(meter, stamp - 1)
  units = max(units, older - through)
  if not meter.is_sliced then
    meter.stamps = sub(stamps, 1, (through + min(units, 0)) * 8)
      .. string.rep(pack('<d', stamp), units) .. sub(stamps, through * 8 + 1)
    return
  end
  local pieces = { sub(stamps, 1, (slices_up_to(stamps, 1, stamp - 1) + 1) * SLICE_SIZE) }
  if through + units > older then
    pieces[2] = pack(SLICE, stamp, select(2, slice(stamps, 0)) + through + units)
  end
  for number = slices_up_to(stamps, 1, stamp) + 1, #stamps / SLICE_SIZE - 1 do
    local ends, total = slice(stamps, number)
    pieces[#pieces + 1] = pack(SLICE, ends, total + units)
  end
  meter.stamps = table.concat(pieces)
end

---@type fun(meter: Meter, units: integer)
local function drop_oldest(meter, units)
  local stamps = meter.stamps
  if units <= 0 then return end
  if not meter.is_sliced then
    meter.stamps = sub(stamps, units * 8 + 1)
    return
  end
  local gone = select(2, slice(stamps, 0)) + units
  meter.stamps = pack(SLICE, -1, gone) .. sub(stamps, (slices_up_to(stamps, 2, gone) + 1) * SLICE_SIZE + 1)
end

-- Gives `meter` the units of `from`: a slice at a time, so that their number does not matter.
---@type fun(meter: Meter, from: Meter, add: fun(meter: Meter, stamp: number, units: integer))
local function copy_units(meter, from, add)
  local total = length(from)
  local index = from.is_sliced and max(total - meter.count, 0) or 0
  while index < total do
    local stamp, units = stamp_of(meter, stamp_at(from, index)), 1
    if meter.is_sliced or from.is_sliced then units = max(up_to(from, stamp) - index, 1) end
    add(meter, stamp, units)
    index = index + units
  end
end

-- Brings stored stamps into the form that the meter's count calls for.
---@type fun(meter: Meter)
local function open_window(meter)
  local stamps = meter.stamps
  local was_sliced = stamps ~= '' and read('<d', stamps) < 0
  meter.is_sliced = meter.burst == 0 and meter.count > LARGEST_EXACT
  if was_sliced ~= meter.is_sliced then
    meter.stamps, meter.is_changed = meter.is_sliced and NO_SLICES or '', stamps ~= ''
    copy_units(meter, { stamps = stamps, is_sliced = was_sliced }, change)
  end
end

