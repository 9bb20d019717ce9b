// Shop.dll MODE: known call chains, until it is killed. Each mode is a method of Program.
using System;
using System.Collections.Generic;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Shop;

interface IPriced
{
    long Price(long size);
}

class Book : IPriced
{
    [MethodImpl(NoInlining)] public long Price(long size) => size + 1;
}

class Pen : IPriced
{
    [MethodImpl(NoInlining)] public long Price(long size) => size + 2;
}

class Cart<T>
{
    public class Line
    {
        [MethodImpl(NoInlining)] public long Größe_計算<U>() => 1 + Program.Spin(Program.Long);
    }
}

// .NET keeps no record of what it inlines, and a call that ends a method may leave no frame.
public static class Program
{
    public const int Long = 400000;
    static long sink;

    [MethodImpl(NoInlining)]
    public static long Spin(int rounds)
    {
        long sum = sink;
        for (int i = 0; i < rounds; i++) sum = (sum * 31 + i) & 0xffffff; // the hot loop
        return sum;
    }

    // Its loop never ends, so it is replaced on the stack.
    [MethodImpl(NoInlining)]
    static void Forever(Func<long> round)
    {
        long start = Environment.TickCount64;
        for (bool isRunning = false; ; sink += round())
        {
            for (int i = 0; i < 100; i++) sink++;
            if (!isRunning && (isRunning = Environment.TickCount64 > start + 500)) Console.WriteLine("running");
        }
    }

    // ---- A 50/30/20 split ----

    // Rounds differ in length, or they could fall into step with a fast sampling timer.
    static int tenth;

    [MethodImpl(NoInlining)] static long Half() => 1 + Spin(5 * tenth); // half's call
    [MethodImpl(NoInlining)] static long Third() => 1 + Spin(3 * tenth);
    [MethodImpl(NoInlining)] static long Fifth() => 1 + Spin(2 * tenth);

    [MethodImpl(NoInlining)]
    static long Order()
    {
        tenth = 5000 + tenth * 75 % 10007;
        return Half() + Third() + Fifth();
    }

    // ---- Generics, recursion, the framework's own code, an async method, and one that is emitted ----

    [MethodImpl(NoInlining)] static long Recurse(int depth) => 1 + (depth > 0 ? Recurse(depth - 1) : Spin(Long));
    [MethodImpl(NoInlining)] static int Compare(string a, string b) => (int)(Spin(Long) >> 40);

    [MethodImpl(NoInlining)]
    static long Sorted()
    {
        var items = new List<string> { "b", "a" };
        items.Sort(Compare);
        return items.Count;
    }

    [MethodImpl(NoInlining)]
    static async Task<long> FetchPrice()
    {
        await Task.CompletedTask;
        return 1 + Spin(Long);
    }

    static Func<long> Emit()
    {
        var method = new DynamicMethod("Emitted", typeof(long), null);
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Ldc_I4, Long);
        code.Emit(OpCodes.Call, typeof(Program).GetMethod(nameof(Spin)));
        code.Emit(OpCodes.Neg);
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<long>>();
    }

    static readonly Func<long> emitted = Emit();

    [MethodImpl(NoInlining)]
    static long Chains() =>
        new Cart<string>.Line().Größe_計算<int>() + new Cart<Guid>.Line().Größe_計算<string>() +
        Recurse(149) + Sorted() + FetchPrice().Result + emitted();

    // ---- Calls that take longer than their methods, and a wait ----

    static readonly IPriced[] items = { new Book(), new Pen(), new Pen() };

    [MethodImpl(NoInlining)]
    static long Calls()
    {
        long sum = 0;
        for (int i = 0; i < 3000; i++) sum = items[i % items.Length].Price(sum);
        return sum;
    }

    [MethodImpl(NoInlining)]
    static long Nap()
    {
        Thread.Sleep(10);
        return 1;
    }

    static void Main(string[] args) =>
        Forever(args[0] switch { "split" => Order, "chains" => Chains, "calls" => Calls, _ => Nap });
}
