# Until it is killed, serve calls handle, which calls render, which keeps the standard library busy.
require "erb"
require "pp"

PAGE = ERB.new("<% orders.each do |order| %><li><%= ERB::Util.h(order.pretty_inspect) %></li><% end %>")

def render(request)
  orders = Array.new(50) { |n| { id: n, items: { pen: n, ink: request % 7, book: "a & b" } } }
  PAGE.result(binding)
end

def handle(request)
  render(request).size
end

def serve
  request = 0
  handle(request += 1) while true
end

handle(0)
$stdout.syswrite("running\n")
serve
