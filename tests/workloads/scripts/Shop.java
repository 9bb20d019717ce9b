import java.io.DataInputStream;
import java.io.InputStream;
import java.util.concurrent.CountDownLatch;
import java.util.function.IntConsumer;

/** Shop MODE SECONDS: known call chains, in the Java of JDK 8. Each mode is a method below. */
public class Shop
{
	static long sink, end;

	static boolean goesOn()
	{
		return System.nanoTime() < end;
	}

	static void running()
	{
		System.out.println("running");
	}

	// Each round waits for two multiplications. With less to wait for, an inlined copy of the
	// loop that crosses a cache line can be a third slower than the others.
	static void spin(long rounds)
	{
		long sum = sink;

		for (long i = 0; i < rounds; i++)   // the hot loop's safepoint
			sum = sum * sum * sum + 31; // the hot loop's body
		sink = sum;
	}

	// ---- A 50/30/20 split, in methods that are small enough to be inlined ----

	static void half()
	{
		spin(5000); // half's call
	}

	static void third()
	{
		spin(3000);
	}

	static void fifth()
	{
		spin(2000);
	}

	static void order()
	{
		half(); // order's call
		third();
		fifth();
	}

	static void split()
	{
		for (int round = 0; goesOn(); round++) {
			if (round == 30000)
				running();
			order();
		}
	}

	// ---- Calls that take longer than their methods, so that samples land in every instruction
	// ----

	interface Item
	{
		long price(long base);
	}

	static class Book implements Item
	{
		public long price(long base)
		{
			return base + tax(base);
		}
	}

	static class Pen implements Item
	{
		public long price(long base)
		{
			return base - tax(base);
		}
	}

	static class Ink implements Item
	{
		final long[] from = new long[64], to = new long[64];

		public synchronized long price(long base)
		{
			System.arraycopy(from, 0, to, 0, 32 + ((int)base & 31));
			return base ^ tax(base);
		}
	}

	static long tax(long base)
	{
		return base >>> 3;
	}

	static void total(Item[] items)
	{
		for (int i = 0; i < 300; i++)
			sink += items[i % items.length].price(sink);
	}

	static void calls()
	{
		Item[] items = { new Book(), new Pen(), new Ink() };

		running();
		while (goesOn())
			total(items);
	}

	// ---- Lambdas, names beyond ASCII, recursion and JNI ----

	static void größe_𝒙()
	{
		spin(1600000);
	}

	static void each(IntConsumer consumer)
	{
		consumer.accept(1);
	}

	static void recurse(int depth)
	{
		if (depth > 0)
			recurse(depth - 1);
		else
			spin(1600000);
	}

	static native void throughC();

	static void fromC()
	{
		spin(1600000);
	}

	static void chains()
	{
		System.loadLibrary("shop");
		for (int round = 0; goesOn(); round++) {
			if (round == 1)
				running();
			each(n -> größe_𝒙());
			recurse(149);
			throughC();
		}
	}

	static void deep()
	{
		running();
		while (goesOn())
			recurse(31);
	}

	// ---- A monitor that is never released ----

	static synchronized void hold(CountDownLatch held) throws InterruptedException
	{
		held.countDown();
		while (goesOn())
			Thread.sleep(20);
	}

	static void checkout()
	{
		synchronized (Shop.class) {
			sink++;
		}
	}

	static void monitor() throws InterruptedException
	{
		CountDownLatch held = new CountDownLatch(1);
		Thread buyer = new Thread(() -> {
			while (held.getCount() > 0)
				checkout();
			checkout();
		});

		buyer.setDaemon(true);
		buyer.start();
		new Thread(() -> {
			while (held.getCount() > 0 || buyer.getState() != Thread.State.BLOCKED)
				Thread.yield();
			running();
		}).start();
		hold(held);
	}

	// ---- Virtual threads, which resume with only their innermost frames ----

	static void descend(int depth)
	{
		if (depth > 0) {
			descend(depth - 1);
			return;
		}
		for (int i = 0; i < 20; i++) {
			Thread.yield();
			spin(200000);
		}
	}

	static void serve()
	{
		while (goesOn())
			descend(99);
	}

	static void virtual() throws Exception
	{
		Runnable serving = Shop::serve;
		Thread last = null;

		for (int i = 0; i < 4; i++)
			last = (Thread)Thread.class.getMethod("startVirtualThread", Runnable.class)
				       .invoke(null, serving);
		running();
		while (last.isAlive()) {
			Thread.sleep(200);
			System.gc();
		}
	}

	// ---- Classes that are loaded, compiled and unloaded, so that addresses are reused ----

	public static class Tenant0 implements Runnable
	{
		public void run()
		{
			for (int i = 0; i < 20000; i++)
				spin0();
		}

		static void spin0()
		{
			Loader.work();
		}
	}

	public static class Loader extends ClassLoader
	{
		public static void work()
		{
			spin(200);
		}

		/** Both its name and its method's get that digit. */
		Runnable load(byte[] bytes, int digit) throws Exception
		{
			byte[] own = new String(bytes, "ISO-8859-1")
					     .replace("Tenant0", "Tenant" + digit)
					     .replace("spin0", "spin" + digit)
					     .getBytes("ISO-8859-1");

			return (Runnable)defineClass(null, own, 0, own.length)
				.getConstructor()
				.newInstance();
		}
	}

	static void even(Runnable tenant)
	{
		tenant.run();
	}

	static void odd(Runnable tenant)
	{
		tenant.run();
	}

	static void unload() throws Exception
	{
		InputStream file = Shop.class.getResourceAsStream("Shop$Tenant0.class");
		byte[] bytes = new byte[file.available()];

		new DataInputStream(file).readFully(bytes);
		running();
		for (int round = 0; goesOn(); round++) {
			if (round % 2 == 0)
				even(new Loader().load(bytes, 2 + round % 8));
			else
				odd(new Loader().load(bytes, 2 + round % 8));
			System.gc();
		}
	}

	// ---- A caller that is deoptimised while its callee runs ----

	static class Rate
	{
		long of()
		{
			return 1;
		}
	}

	static class OtherRate extends Rate
	{
		long of()
		{
			return 2;
		}
	}

	static Rate rate = new Rate();

	static void stay(boolean isLast) throws Exception
	{
		if (!isLast)
			return;
		Class.forName("Shop$OtherRate").getDeclaredConstructor().newInstance();
		running();
		while (goesOn())
			spin(1600000);
	}

	static void inner(boolean isLast) throws Exception
	{
		stay(isLast);
		sink += rate.of();
	}

	static void assume(boolean isLast) throws Exception
	{
		inner(isLast);
	}

	static void deoptimise() throws Exception
	{
		for (int round = 0; round <= 100000; round++)
			assume(round == 100000);
	}

	public static void main(String[] arguments) throws Exception
	{
		end = System.nanoTime() + (long)(1e9 * Double.parseDouble(arguments[1]));
		switch (arguments[0]) {
		case "split":
			split();
			break;
		case "calls":
			calls();
			break;
		case "chains":
			chains();
			break;
		case "deep":
			deep();
			break;
		case "monitor":
			monitor();
			break;
		case "virtual":
			virtual();
			break;
		case "unload":
			unload();
			break;
		case "deoptimise":
			deoptimise();
			break;
		default:
			throw new IllegalArgumentException(arguments[0]);
		}
	}
}
