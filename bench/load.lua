-- The script for wrk. It sends requests in turn, counts the kinds of answer, and prints its findings as one line of JSON.
-- The requests come on standard input, separated by zero bytes. The argument is how many to send,
-- or -1 to go on for wrk's whole duration.

local ffi = require("ffi")
ffi.cdef([[
  int usleep(unsigned int microseconds);
  int getpid(void);
  int kill(int pid, int signal);
]])
local SIGINT = 2

-- A busy workerd accepts connections slowly, and a short round would end before it served them all.
local ACCEPT_PAUSE_MS = 100

local requests, sent, answered, maxAnswers, isJsonCheck = {}, 0, 0, nil, false

function init(args)
  for request in io.read("*a"):gmatch("%Z+") do
    table.insert(requests, request)
  end
  maxAnswers, isJsonCheck = tonumber(args[1]), requests[1]:find("^POST") ~= nil
  -- These are global so that `done` can read them.
  statuses, degraded = {}, 0
  if maxAnswers < 0 then
    return
  end

  -- wrk asks this before each request of a connection. Those past the number are put off for good.
  local released = 0
  function delay()
    released = released + 1
    return released <= maxAnswers and 0 or 1e9
  end
end

function request()
  sent = sent + 1
  -- wrk only tries the script with the first. By the second, it has opened every connection.
  if sent == 2 then
    ffi.C.usleep(ACCEPT_PAUSE_MS * 1000)
  end
  return requests[sent % #requests + 1]
end

-- Weir marks a degraded decision in JSON, and leaves the RateLimit header out of a visit's answer.
-- Every contender's answers are looked at, so that wrk takes the same share of the machine from each.
local function looksDegraded(headers, body)
  if isJsonCheck then
    return body:find('"degraded":true', 1, true) ~= nil
  end
  return headers["RateLimit"] == nil
end

function response(status, headers, body)
  if looksDegraded(headers, body) then
    degraded = degraded + 1
  end
  statuses[status] = (statuses[status] or 0) + 1
  answered = answered + 1
  if answered == maxAnswers then
    wrk.thread:stop()
    -- As Ctrl-C does. Otherwise wrk's clock would run on for the whole duration.
    ffi.C.kill(ffi.C.getpid(), SIGINT)
  end
end

local loader

function setup(thread)
  loader = thread
end

function done(summary, latency)
  local counts, errors = {}, summary.errors
  for status, count in pairs(loader:get("statuses")) do
    table.insert(counts, string.format('"%d":%d', status, count))
  end
  print(string.format(
    '{"answers":%d,"bytes":%d,"durationMs":%f,"medianLatencyMs":%f,"failures":%d,"degraded":%d,"statuses":{%s}}',
    summary.requests,
    summary.bytes,
    summary.duration / 1000 - ACCEPT_PAUSE_MS,
    latency:percentile(50) / 1000,
    errors.connect + errors.read + errors.write + errors.timeout,
    loader:get("degraded"),
    table.concat(counts, ",")
  ))
end
