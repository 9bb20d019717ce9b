import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * Until it is killed, serve calls handle, which calls render, which keeps the standard library
 * busy.
 */
public class Mixed
{
	static final Pattern separator = Pattern.compile("[,;]\\s*");
	static long sink;

	static String render(int request)
	{
		Map<String, Double> prices = new TreeMap<>();

		for (int n = 0; n < 50; n++)
			for (String item :
			     separator.split("pen" + n + ", ink" + request % 7 + "; book"))
				prices.merge(item, n * 1.25, Double::sum);
		return prices.entrySet()
			.stream()
			.map(price -> String.format("%-8s %8.2f", price.getKey(), price.getValue()))
			.collect(Collectors.joining("\n"));
	}

	static void handle(int request)
	{
		sink += render(request).length();
	}

	static void serve()
	{
		for (int request = 0;; request++)
			handle(request);
	}

	public static void main(String[] arguments)
	{
		handle(0);
		System.out.println("running");
		serve();
	}
}
