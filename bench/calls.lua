-- For wrk: small messages from many tokens, to so many chats that every limit has room. The
-- arguments are the tokens, the chats of each, and `query` to put the chat where nginx can show it,
-- or `described` to ask about that call as a proxy does: in headers, with no body.
-- `described-with-body` asks about the usual call, and sends its body too.

local calls, place = {}, 0

---@type fun(arguments: string[])
function init(arguments)
  local tokens, chats = tonumber(arguments[1] or 40000), tonumber(arguments[2] or 5)
  for number = 0, tokens * chats - 1 do
    local path = string.format('/bot%d:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw/sendMessage', 100000000 + number % tokens)
    local chat, fields = 1000000 + number, '"text":"Your order is on its way"'
    if arguments[3] == 'query' or arguments[3] == 'described' then
      path = string.format('%s?chat_id=%d', path, chat)
    else
      fields = string.format('"chat_id":%d,%s', chat, fields)
    end
    local headers = { ['Content-Type'] = 'application/json' }
    if string.find(arguments[3] or '', '^described') then
      headers['X-Forwarded-Method'], headers['X-Forwarded-Uri'] = 'POST', path
      headers['X-Forwarded-For'], path = '192.0.2.1', '/'
    end
    calls[number + 1] = arguments[3] == 'described' and wrk.format('GET', path, headers)
      or wrk.format('POST', path, headers, '{' .. fields .. '}')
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
