-- For nginx: a handler that decodes and encodes with dkjson, and LuaJIT's own profiler beside it.
local json = require("dkjson")
local profile = require("jit.profile")

local store = {}
local stacks = {}

-- No text needs escaping: that profiler would count gsub's own time for the function that gsub calls.
function store.items()
	local items = {}
	for n = 1, 50 do
		items[n] = { id = n, name = ngx.var.arg_q .. " " .. n, price = n * 1.5, tags = { "new", "ink" } }
	end
	ngx.say(json.encode((json.decode(json.encode(items)))))
end

-- As -jp does, but with each function's first line, since a call's name for it varies.
local function count(thread, samples)
	local stack = ""
	for level = 0, math.huge do
		local info = debug.getinfo(thread, level, "S")
		if not info then break end
		if info.what == "Lua" then
			stack = ("function <%d> (%s);%s"):format(info.linedefined, info.source:match("[^/]*$"), stack)
		end
	end
	stacks[stack] = (stacks[stack] or 0) + samples
end

function store.start()
	profile.start("fi4", count)
end

function store.stop()
	profile.stop()
	for stack, samples in pairs(stacks) do ngx.say(stack:sub(1, -2), " ", samples) end
end

return store
