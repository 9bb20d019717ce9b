// Optimized, Middle keeps no frame: its prologue is one push of a scratch register.
using System.Runtime.CompilerServices;

static class Chain
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Leaf(long n)
    {
        long total = 0;
        for (long i = 0; i < n; i++)
            total += i * i % 1009;
        return total;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Middle(long n) => Leaf(n) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Outer(long n)
    {
        long total = 0;
        for (int i = 0; i < 10; i++)
            total += Middle(n + i);
        return total;
    }

    static void Main()
    {
        for (int i = 0; i < 1500; i++)
            Outer(100000);
    }
}
