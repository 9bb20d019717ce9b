# A Rack application that renders a page with ERB and REXML, from Ruby's own library.
require "erb"
require "rack"
require "rexml/document"

PAGE = ERB.new("<ul><% items.each do |item| %><li><%= ERB::Util.h(item) %></li><% end %></ul>")

use Rack::ContentLength
use Rack::ETag
run(lambda do |env|
  query = Rack::Request.new(env).params["q"]
  items = Array.new(300) { |n| "#{query} #{n}" }
  [200, { "content-type" => "text/html" }, [REXML::Document.new(PAGE.result(binding)).to_s]]
end)
