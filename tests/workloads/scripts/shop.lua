-- shop.lua MODE: known call chains, until it is killed. Each mode is a function below.
local ffi = require("ffi")

ffi.cdef([[
int usleep(unsigned int);
void *memchr(const void *, int, size_t);
]])

local LONG = 200000
local sink = 0
local modes = {}

local function running()
	print("running")
	io.stdout:flush()
end

local function spin(rounds)
	local sum = sink
	for i = 1, rounds do sum = bit.band(sum * 31 + i, 0xffffff) end -- the hot loop
	sink = sum
end

-- A 50/30/20 split

-- Rounds differ in length, or they could fall into step with a fast sampling timer.
local tenth = 0

local function half()
	spin(5 * tenth) -- half's call
end

local function third()
	spin(3 * tenth)
end

local function fifth()
	spin(2 * tenth)
end

local function order()
	tenth = 5000 + tenth * 75 % 10007
	half() -- order's call
	third()
	fifth()
end

function modes.split()
	for round = 1, math.huge do
		if round == 500 then running() end
		order()
	end
end

-- Methods, recursion, varargs, pcall, a metamethod, a function in C, and a coroutine

local Cart = {}

function Cart:total()
	spin(LONG)
end

local function recurse(depth)
	if depth > 0 then recurse(depth - 1) else spin(LONG) end
end

local with_arguments = function(...)
	spin(select("#", ...) * LONG)
end

local function protected()
	pcall(with_arguments, 1)
end

local function missing()
	spin(LONG)
end

local shelf = setmetatable({}, { __index = missing })

local function look_up()
	sink = shelf.nothing or sink
end

local function through_c()
	table.sort({ 2, 1 }, function() -- the comparison
		spin(LONG)
	end)
end

local function in_coroutine()
	while true do
		spin(LONG)
		coroutine.yield()
	end
end

function modes.chains()
	local resume = coroutine.wrap(in_coroutine)
	for round = 1, math.huge do
		if round == 200 then running() end
		Cart:total()
		recurse(149)
		protected()
		look_up()
		through_c()
		resume()
	end
end

function modes.deep()
	running()
	while true do recurse(25) end
end

-- Calls that take longer than their functions

local function tax(base) return base % 8 end
local function price(base) return base + tax(base) end
local function rebate(base) return base % 16 end
local function discount(base) return base - rebate(base) end

function modes.calls()
	running()
	while true do sink = discount(price(sink + 1)) % 65536 end
end

-- A call through the FFI from a function that is inlined, and a wait

local text = string.rep("x", 2 ^ 20)

local function search()
	sink = ffi.C.memchr(text, 0, #text) == nil and 1 or 2
end

local function scan()
	sink = 0
	search()
end

function modes.library()
	for round = 1, math.huge do
		if round == 1000 then running() end
		scan()
	end
end

local function nap()
	ffi.C.usleep(10000)
end

function modes.wait()
	running()
	while true do nap() end
end

modes[arg[1]]()
