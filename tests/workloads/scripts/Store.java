import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** A servlet in Tomcat, on loopback. */
public class Store extends HttpServlet
{
	@Override
	protected void doGet(HttpServletRequest request, HttpServletResponse response)
		throws IOException
	{
		response.setContentType("text/plain;charset=UTF-8");
		for (int n = 0; n < 20; n++)
			response.getWriter().printf("%s %d%n", request.getParameter("q"), n);
	}

	@SuppressWarnings("deprecation") // in some releases of Tomcat 10
	public static void main(String[] arguments) throws Exception
	{
		Tomcat tomcat = new Tomcat();

		tomcat.setBaseDir("/tmp/tomcat");
		tomcat.getConnector().setProperty("address", "127.0.0.1");

		Context context = tomcat.addContext("", null);

		Tomcat.addServlet(context, "store", new Store());
		context.addServletMappingDecoded("/items/*", "store");
		tomcat.start();
		System.out.println("running");
		tomcat.getServer().await();
	}
}
