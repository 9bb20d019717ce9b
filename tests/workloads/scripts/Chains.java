/** Chains SECONDS: a known call chain, which at last sleeps. */
public class Chains
{
	static long sink;

	static void leaf(int rounds)
	{
		for (int i = 0; i < rounds; i++)
			sink = sink * 31 + i;
	}

	static void middle()
	{
		leaf(20000);
	}

	static void nap(long ms) throws InterruptedException
	{
		if (ms > 0)
			Thread.sleep(ms);
	}

	static void outer(int round) throws InterruptedException
	{
		middle();
		nap(round % 1000 == 999 ? 5 : 0);
	}

	public static void main(String[] arguments) throws InterruptedException
	{
		long end = System.nanoTime() + (long)(1e9 * Double.parseDouble(arguments[0]));

		for (int round = 0; System.nanoTime() < end; round++) {
			if (round == 20000)
				System.out.println("running");
			outer(round);
		}
	}
}
