import java.io.File;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Pools of threads that share a monitor, beside idle ones. While /tmp/fault exists, another thread
 * keeps that monitor for long. Once /tmp/deadlock does, two more deadlock.
 */
public class Ledger
{
	static final Object table = new Object(), left = new Object(), right = new Object();
	static final CountDownLatch bothHoldOne = new CountDownLatch(2);
	static volatile long sum;

	static void pause(long millis)
	{
		try {
			Thread.sleep(millis);
		} catch (InterruptedException e) {
			throw new IllegalStateException(e);
		}
	}

	static void lookup()
	{
		synchronized (table) {
			sum++;
		}
	}

	static void handleRequest()
	{
		pause(1);
		lookup();
	}

	static void compact()
	{
		synchronized (table) {
			long end = System.nanoTime() + 40_000_000;

			while (System.nanoTime() < end)
				for (int n = 0; n < 20_000; n++)
					sum += n;
		}
	}

	static void maintenance()
	{
		for (File fault = new File("/tmp/fault");; pause(60))
			if (fault.exists())
				compact();
	}

	static void meet()
	{
		bothHoldOne.countDown();
		while (bothHoldOne.getCount() > 0)
			pause(1);
	}

	static void debit()
	{
		synchronized (left) {
			meet();
			synchronized (right) {
				sum++;
			}
		}
	}

	static void credit()
	{
		synchronized (right) {
			meet();
			synchronized (left) {
				sum++;
			}
		}
	}

	public static void main(String[] arguments)
	{
		ExecutorService busy = Executors.newFixedThreadPool(8);
		ExecutorService idle = Executors.newFixedThreadPool(4);
		File deadlock = new File("/tmp/deadlock");

		for (int n = 0; n < 4; n++)
			idle.execute(Ledger::lookup);
		new Thread(Ledger::maintenance, "maintenance").start();
		System.out.println("ready");
		for (;; pause(3)) {
			busy.execute(Ledger::handleRequest);
			if (deadlock.delete()) {
				new Thread(Ledger::debit).start();
				new Thread(Ledger::credit).start();
			}
		}
	}
}
