%% erl -noshell -s shop MODE: known call chains, until it is killed. Each mode is a function below.
%% A call that ends a function leaves no frame, so each of these adds to its result.
-module(shop).
-export([split/0, chains/0, deep/0, calls/0, library/0, wait/0, churn/0, spin/1]).

-define(LONG, 200000).

forever(Round) ->
    io:format("running~n"),
    loop(Round).

loop(Round) ->
    Round(),
    loop(Round).

spin(0) -> 0; % the hot loop
spin(Rounds) -> spin(Rounds - 1). % the hot loop

%% ---- A 50/30/20 split ----

half(Tenth) -> 1 + spin(5 * Tenth). % half's call
third(Tenth) -> 1 + spin(3 * Tenth).
fifth(Tenth) -> 1 + spin(2 * Tenth).

%% Rounds differ in length, or they could fall into step with a fast sampling timer.
order() ->
    Tenth = 5000 + rand:uniform(10000),
    Half = half(Tenth), % order's call
    Half + third(Tenth) + fifth(Tenth).

split() -> forever(fun order/0).

%% ---- Names, recursion, a catch, and a fun in another module's hands ----

'größe_計算'() -> 1 + spin(?LONG).

recurse(0) -> 1 + spin(?LONG);
recurse(Depth) -> 1 + recurse(Depth - 1).

caught() ->
    try spin(?LONG) catch _:_ -> 0 end.

folded() -> 1 + lists:foldl(fun(_, Sum) -> Sum + spin(?LONG) end, 0, [1]).

all_in_turn() -> 'größe_計算'() + recurse(149) + caught() + folded().

chains() -> forever(fun all_in_turn/0).

deep() -> forever(fun() -> recurse(23) end).

%% ---- Calls that take longer than their functions ----

tax(Base) -> Base bsr 3.
price(Base) -> Base + tax(Base).
rebate(Base) -> Base bsr 4.
discount(Base, Extra) -> rebate(Base) + rebate(Extra) - Base.

total() -> 1 + discount(price(erlang:get(base)), 5).

calls() ->
    put(base, 1000),
    forever(fun total/0).

%% ---- Functions in C, one that blocks, and modules that come and go ----

digest(Text) -> byte_size(erlang:md5(Text)).
multiply(Number) -> Number * Number rem 7.

in_c(Text, Number) -> digest(Text) + multiply(Number).

library() ->
    {Text, Number} = {binary:copy(<<"x">>, 10000), 1 bsl 20000 - erlang:system_time()},
    forever(fun() -> 1 + in_c(Text, Number) end).

nap() -> erts_debug:set_internal_state(sleep, 10) =:= true.

wait() ->
    erts_debug:set_internal_state(available_internal_state, true),
    forever(fun nap/0).

tenant(Digit) ->
    Name = list_to_atom("tenant" ++ integer_to_list(Digit)),
    Call = {call, 1, {remote, 1, {atom, 1, shop}, {atom, 1, spin}}, [{integer, 1, 10 * ?LONG}]},
    Run = {function, 1, run, 0, [{clause, 1, [], [], [{op, 1, '+', {integer, 1, 1}, Call}]}]},
    {ok, Name, Code} = compile:forms([{attribute, 1, module, Name}, {attribute, 1, export, [{run, 0}]}, Run]),
    {Digit rem 2, Name, Code}.

even(Name) -> 1 + Name:run().
odd(Name) -> 2 + Name:run().

visit({Parity, Name, Code}) ->
    erlang:load_module(Name, Code),
    case Parity of 0 -> even(Name); 1 -> odd(Name) end,
    code:delete(Name),
    code:purge(Name).

churn() ->
    Tenants = [tenant(Digit) || Digit <- lists:seq(0, 7)],
    forever(fun() -> lists:foreach(fun visit/1, Tenants) end).
