<?php
// shop.php MODE: known call chains, until it is killed. Each mode is a function below.

const LONG = 200000;

function running()
{
    echo "running\n";
}

function spin($rounds)
{
    $sum = 0;
    for ($i = 0; $i < $rounds; $i++) $sum = ($sum * 31 + $i) & 0xffffff; // the hot loop
    return $sum;
}

// ---- A 50/30/20 split ----

function half()
{
    spin(50000); // half's call
}

function third()
{
    spin(30000);
}

function fifth()
{
    spin(20000);
}

function order()
{
    half(); // order's call
    third();
    fifth();
}

function split()
{
    for ($round = 0; true; $round++) {
        if ($round == 200) running();
        order();
    }
}

// ---- Names, closures, recursion, functions in C, a generator, eval and a fiber ----

class Cart
{
    public static function build()
    {
        (new Cart())->größe_計算();
    }

    public function größe_計算()
    {
        spin(LONG);
    }
}

function recurse($depth)
{
    $depth > 0 ? recurse($depth - 1) : spin(LONG);
}

function compare($a, $b)
{
    return spin(LONG);
}

function throughBuiltin()
{
    $items = [2, 1];
    usort($items, 'compare');
}

function withClosure()
{
    (function () {
        spin(LONG);
    })();
}

function numbers()
{
    while (true) yield spin(LONG);
}

function evaluated()
{
    eval('spin(LONG);');
}

function inFiber()
{
    while (true) Fiber::suspend(spin(LONG));
}

function chains()
{
    $numbers = numbers();
    $fiber = class_exists('Fiber') ? new Fiber('inFiber') : null;
    $fiber?->start();
    for ($round = 0; true; $round++) {
        if ($round == 50) running();
        Cart::build();
        recurse(149);
        throughBuiltin();
        withClosure();
        $numbers->next();
        evaluated();
        $fiber?->resume();
    }
}

function deep()
{
    running();
    while (true) recurse(25);
}

// ---- Calls that take longer than their functions ----

function tax($base)
{
    return $base >> 3;
}

function price($base)
{
    return $base + tax($base);
}

function rebate($base)
{
    return $base >> 4;
}

function discount($base)
{
    return $base - rebate($base);
}

function calls()
{
    running();
    for ($sum = 0; true;) $sum = discount(price($sum & 0xffff));
}

// ---- A library in C, and a wait ----

function squeeze($text)
{
    gzdeflate($text, 9);
}

function library()
{
    $text = random_bytes(1 << 20);
    running();
    while (true) squeeze($text);
}

function nap()
{
    usleep(10000);
}

function wait()
{
    running();
    while (true) nap();
}

$argv[1]();
