import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;

/** Prints the first line that each HOST answers on PORT to a Redis PING. It ignores every proxy. */
public class Dial {
  public static void main(String[] args) throws Exception {
    for (int i = 1; i < args.length; i++) {
      try (Socket server = new Socket(Proxy.NO_PROXY)) {
        server.connect(new InetSocketAddress(args[i], Integer.parseInt(args[0])));
        server.getOutputStream().write("PING\r\n".getBytes());
        var reader = new BufferedReader(new InputStreamReader(server.getInputStream()));
        System.out.println(args[i] + " " + reader.readLine());
      } catch (java.io.IOException problem) {
        System.out.println(args[i] + " " + problem.getMessage());
      }
    }
  }
}
