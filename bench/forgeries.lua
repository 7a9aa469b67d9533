-- For wrk: calls with a token that was never seen before, each connection at a steady pace.

local PAUSE_MS = 5
local count = 0

---@type fun(): integer
function delay()
  return PAUSE_MS
end

---@type fun(): string
function request()
  count = count + 1
  return wrk.format('GET', string.format('/bot%d:forged%d/sendDice?chat_id=%d', 1000 + count, count, count))
end

---@type fun(summary: table)
function done(summary)
  print(summary.requests)
end
