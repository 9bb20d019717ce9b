<?php
// Until it is killed, serve calls handle, which calls render, which keeps the standard library busy.

function render($request)
{
    $orders = array_map(fn($n) => ["id" => $n * 7 % 50, "items" => "pen $n, ink $request & book"], range(0, 49));
    usort($orders, fn($a, $b) => $a["id"] <=> $b["id"]);
    $text = json_encode(unserialize(serialize($orders)), JSON_PRETTY_PRINT);
    return preg_replace_callback('/"(.*?)"/', fn($match) => htmlspecialchars(ucwords($match[1])), $text);
}

function handle($request)
{
    return strlen(render($request));
}

function serve()
{
    for ($request = 0; true; $request++) handle($request);
}

handle(0);
echo "running\n";
serve();
