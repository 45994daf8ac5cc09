import com.sun.net.httpserver.HttpServer;
import java.io.*;
import java.math.BigInteger;
import java.net.*;
import java.security.SecureRandom;
import java.util.*;

/**
 * A remote service in the manner of Spring's HttpInvoker. Its login gives a token that is good for one order.
 * With no argument it serves on loopback, printing its URL and then each token that it accepts, until its input ends.
 * With a URL it is the client.
 */
public class TokenService {
    record Invocation(String methodName, Object[] arguments) implements Serializable {}

    record Result(Object value, String exception) implements Serializable {}

    record Session(String user, HashMap<String, Object> grants) implements Serializable {}

    record Order(String token, ArrayList<String> items) implements Serializable {}

    static final String CONTENT_TYPE = "application/x-java-serialized-object";
    static final Set<String> tokens = new HashSet<>();

    static Result invoke(Invocation call) {
        if (call.methodName().equals("login")) {
            // Each token is longer than the last, so a replay cannot just overwrite the recorded bytes.
            String token = new BigInteger(128, new SecureRandom()).setBit(127).toString(16) + "f".repeat(logins++);
            tokens.add(token);
            return new Result(new Session((String) call.arguments()[0], new HashMap<>(Map.of("token", token))), null);
        }
        var order = (Order) call.arguments()[0];
        if (!tokens.remove(order.token())) return new Result(null, "unknown token");
        System.out.println(order.token());
        return new Result(order.items().size(), null);
    }

    static int logins;

    static void serve() throws IOException {
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/remoting/Orders", exchange -> {
            try (exchange) {
                var result = invoke((Invocation) new ObjectInputStream(exchange.getRequestBody()).readObject());
                exchange.getResponseHeaders().set("Content-Type", CONTENT_TYPE);
                exchange.sendResponseHeaders(200, 0);
                try (var out = new ObjectOutputStream(exchange.getResponseBody())) {
                    out.writeObject(result);
                }
            } catch (ClassNotFoundException e) {
                throw new IOException(e);
            }
        });
        server.start();
        System.out.println("http://127.0.0.1:" + server.getAddress().getPort());
        System.in.readAllBytes();
        server.stop(0);
    }

    static Object call(String url, String method, Object... arguments) throws Exception {
        var connection = URI.create(url + "/remoting/Orders").toURL().openConnection(Proxy.NO_PROXY);
        connection.setDoOutput(true);
        connection.setRequestProperty("Content-Type", CONTENT_TYPE);
        try (var out = new ObjectOutputStream(connection.getOutputStream())) {
            out.writeObject(new Invocation(method, arguments));
        }
        try (var in = connection.getInputStream()) {
            var result = (Result) new ObjectInputStream(new ByteArrayInputStream(in.readAllBytes())).readObject();
            if (result.exception() != null) throw new IllegalStateException(result.exception());
            return result.value();
        }
    }

    public static void main(String[] args) throws Exception {
        if (args.length == 0) {
            serve();
            return;
        }
        var session = (Session) call(args[0], "login", "alice", "demo-password");
        call(args[0], "place", new Order((String) session.grants().get("token"), new ArrayList<>(List.of("pen", "ink"))));
    }
}
