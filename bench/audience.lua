-- For wrk: 4,000 bots write to as many chats each as the argument says. The chat is in the query,
-- so that nginx can show it.

local TOKENS = 4000
local calls, place = {}, 0

---@type fun(arguments: string[])
function init(arguments)
  for number = 0, TOKENS * tonumber(arguments[1]) - 1 do
    local path = string.format(
      '/bot%d:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw/sendMessage?chat_id=%d',
      100000000 + number % TOKENS,
      1000000 + number
    )
    local body = '{"text":"Your order is on its way"}'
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
