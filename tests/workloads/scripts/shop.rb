# shop.rb MODE: known call chains, until it is killed. Each mode is a method below.
require "stringio"
require "zlib"

# So many rounds that the callers' own time is next to nothing, but few until a JIT has compiled them.
$long = 150_000

def running
  $stdout.syswrite("running\n")
end

def spin(rounds)
  rounds -= 1 while rounds > 0 # the hot loop
end

# ---- A 50/30/20 split ----

def half
  spin(50_000) # half's call
end

def third
  spin(30_000)
end

def fifth
  spin(20_000)
end

def order
  half # order's call
  third
  fifth
end

def split
  100.times { order }
  running
  order while true
end

# ---- Names, blocks, recursion, methods in C, an extension that yields, and a fiber ----

module Shop
  module Priced
    def größe_計算
      spin($long)
    end
  end

  class Cart
    include Priced

    def self.build
      new.total
    end

    def total
      1.upto(1) { [1].each_entry { "x" =~ /x/ && größe_計算 } }
    end
  end
end

def recurse(depth)
  depth > 0 ? recurse(depth - 1) : spin($long)
end

def through_extension
  StringIO.new("a").each_line { spin($long) }
end

def nameless
  @nameless ||= Class.new { def run = spin($long) }.new
  @nameless.run
end

def in_fiber
  while true
    spin($long)
    Fiber.yield
  end
end

# Its last call lies beyond the first block of the index of lines.
eval "def long_method\n#{"@x = [@y, 1, 2].size\n" * 200}spin($long)\nend", binding, "long.rb"

def chains
  fiber = Fiber.new { in_fiber }
  round, $long = 0, 100
  while true
    if (round += 1) == 100
      $long = 1_000_000
      running
    end
    Shop::Cart.build
    recurse(149)
    through_extension
    nameless
    fiber.resume
    long_method
  end
end

def deep
  running
  recurse(25) while true
end

# ---- Calls that take longer than their methods ----

def tax(base) = base >> 3
def price(base) = base + tax(base)
def discount(base) = base - rebate(base)
def rebate(base) = base >> 4

def calls
  running
  discount(price(1000)) while true
end

# ---- A thread that runs without the lock, threads that wait, and methods that come and go ----

def squeeze(text)
  Zlib::Deflate.deflate(text, 9) while true
end

def threads
  Thread.new { squeeze(Random.bytes(1 << 20)) }
  running
  Thread.pass until spin($long)
end

def nap
  sleep 0.01
end

def stuck
  Queue.new.pop
end

def wait
  Thread.new { stuck }
  running
  nap while true
end

def even(tenant, name) = tenant.send(name)
def odd(tenant, name) = tenant.send(name)

def churn
  running
  0.step do |round|
    digit = round % 8
    tenant = Class.new { class_eval("def run#{digit} = spin($long)", "tenant#{digit}.rb") }.new
    digit.even? ? even(tenant, "run#{digit}") : odd(tenant, "run#{digit}")
    GC.compact if round % 200 == 0
  end
end

__send__(ARGV[0])
