-- For wrk: small messages from 40,000 tokens, to so many chats that every limit has room.

local TOKENS, CHATS = 40000, 5
local calls, place = {}, 0

function init()
  for number = 0, TOKENS * CHATS - 1 do
    local path = string.format('/bot%d:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw/sendMessage', 100000000 + number % TOKENS)
    local body = string.format('{"chat_id":%d,"text":"Your order is on its way"}', 1000000 + number)
    calls[number + 1] = wrk.format('POST', path, { ['Content-Type'] = 'application/json' }, body)
  end
end

---@type fun(): string
function request()
  place = place % #calls + 1
  return calls[place]
end

---@type fun(summary: table, latency: table)
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests, summary.duration, latency:percentile(99), failed)
end
