import java.io.*;
import java.lang.reflect.*;
import java.math.*;
import java.net.URI;
import java.nio.file.*;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;

/** "write DIR" makes the samples of this directory. "read FILE..." prints what the JDK reads in each file. */
public class Peer {
    enum State { OPEN, PAID }

    record Line(String sku, int quantity, BigDecimal price, State state) implements Serializable {}

    record Order(long id, String owner, Date placed, List<Line> lines, Map<String, Object> notes) implements Serializable {}

    /** Has the fields of Spring's RemoteInvocation. */
    record Invocation(String methodName, Class<?>[] parameterTypes, Object[] arguments) implements Serializable {}

    static class Base implements Serializable {
        String name = "base";
    }

    static class Derived extends Base {
        String name = "derived";
        Object self = this;
        char letter = 'é';

        public String toString() { return super.name + "/" + name + "/" + (self == this); }
    }

    static class Tagged extends ArrayList<String> {
        int size = 7;
        String tag = "mine";

        public String toString() { return tag + size + super.toString(); }
    }

    /** Writes its fields first, after other data, or not at all. */
    static class Custom implements Serializable {
        static final int FIRST = 0, LATER = 1, NEVER = 2;
        final transient int place;
        int count = 3;
        String label = "fields";

        Custom(int place) { this.place = place; }

        private void writeObject(ObjectOutputStream out) throws IOException {
            if (place == FIRST) out.defaultWriteObject();
            out.writeLong(77);
            if (place == LATER) out.defaultWriteObject();
            out.writeObject("extra");
        }
    }

    public static class Ticket implements Externalizable {
        int id = 7;
        String token = "tok-1";

        public Ticket() {}
        public void writeExternal(ObjectOutput out) throws IOException { out.writeInt(id); out.writeUTF(token); }
        public void readExternal(ObjectInput in) throws IOException { id = in.readInt(); token = in.readUTF(); }
        public String toString() { return id + ":" + token; }
    }

    static class Refusing implements Serializable {
        Object writeReplace() throws ObjectStreamException {
            var refusal = new NotSerializableException("refused");
            refusal.setStackTrace(new StackTraceElement[0]);
            throw refusal;
        }
    }

    record Handler() implements InvocationHandler, Serializable {
        public Object invoke(Object proxy, Method method, Object[] args) { return "proxied"; }
    }

    interface Writer { void write(ObjectOutputStream out) throws IOException; }

    static Path dir;

    static void stream(String name, Writer writer) throws IOException {
        try (var out = new ObjectOutputStream(Files.newOutputStream(dir.resolve(name + ".bin")))) {
            writer.write(out);
        } catch (NotSerializableException aborted) {
            // The stream now ends with the exception.
        }
    }

    static void sample(String name, Object... values) throws IOException {
        stream(name, out -> { for (Object value : values) out.writeObject(value); });
    }

    static void write() throws IOException {
        var notes = new LinkedHashMap<String, Object>();
        notes.put("token", "tok-1");
        notes.put("tries", 1);
        var lines = new ArrayList<>(List.of(
            new Line("pen", 2, new BigDecimal("19.90"), State.PAID), new Line("ink", 1, new BigDecimal("0.00"), State.PAID)));
        sample("order", new Order(42, "alice", new Date(1798902245123L), lines, notes));
        sample("call", new Invocation("login", new Class<?>[] {String.class, int.class}, new Object[] {"alice", 5}));
        var uri = URI.create("https://shop.test/a");
        sample("shared", "same", "same", new String("same"), new ArrayList<>(List.of("same", 1, 1)), "PAID", State.PAID, uri.toString(), uri);
        sample("values", true, (byte) -1, 'x', (short) 2, 3, Long.MIN_VALUE, 1.5f, -0.0, new BigInteger("-123456789012345678901234567890"),
            BigDecimal.ZERO, new BigDecimal("0.00"), new BigDecimal("1E+3"), new UUID(1, 2), new java.sql.Timestamp(1798902245123L),
            new byte[] {1, 2, 3}, "pw😀".toCharArray(), new int[] {1, 2}, "nul\0 😀 \ud800");
        var at = LocalDateTime.of(2027, 1, 2, 15, 4, 5, 120_000_000);
        sample("times", at, at.toLocalDate(), LocalTime.of(9, 0), LocalTime.of(9, 30), at.toInstant(ZoneOffset.UTC),
            at.atZone(ZoneId.of("Europe/Paris")), at.atZone(ZoneOffset.UTC), at.atOffset(ZoneOffset.ofHoursMinutes(-3, -20)),
            OffsetTime.of(1, 2, 3, 0, ZoneOffset.ofHours(2)), Duration.ofMinutes(90), Duration.ofMillis(-1500), Period.of(1, 2, 3),
            Year.of(2027), YearMonth.of(2027, 1), MonthDay.of(2, 29), ZoneId.of("Asia/Tokyo"), ZoneOffset.ofHours(1), Instant.MAX);
        var a = List.of("a");
        var k = Map.of("k", "v");
        var properties = new Properties();
        properties.putAll(k);
        var tagged = new Tagged();
        tagged.add("a");
        var reversed = new TreeSet<String>(Comparator.reverseOrder());
        reversed.add("a");
        sample("lists", new ArrayList<>(a), new LinkedList<>(a), new Vector<>(a), new ArrayDeque<>(a), new PriorityQueue<>(a),
            new HashSet<>(a), new LinkedHashSet<>(a), new TreeSet<>(a), reversed, new CopyOnWriteArrayList<>(a),
            new ConcurrentLinkedQueue<>(a), new ConcurrentLinkedDeque<>(a), new Stack<>(), a, tagged);
        sample("maps", new HashMap<>(k), new LinkedHashMap<>(k), new TreeMap<>(k), new Hashtable<>(k), properties, new IdentityHashMap<>(k),
            new ConcurrentSkipListMap<>(k), k, new EnumMap<>(Map.of(State.OPEN, 1)), new HashMap<>(Map.of(List.of(1), 2)));
        sample("concurrent", new ConcurrentHashMap<>(k));
        sample("derived", new Derived());
        sample("custom", new Custom(Custom.FIRST), new Custom(Custom.LATER), new Custom(Custom.NEVER));
        sample("ticket", new Ticket());
        sample("proxy", Proxy.newProxyInstance(null, new Class<?>[] {Runnable.class}, new Handler()), ObjectStreamClass.lookup(Base.class));
        stream("blocks", out -> { out.writeUTF("x".repeat(1500)); out.writeInt(9); out.flush(); out.writeBoolean(true); });
        stream("reset", out -> { out.writeObject(new Base()); out.reset(); out.writeObject(new Base()); });
        stream("unframed", out -> { out.useProtocolVersion(ObjectStreamConstants.PROTOCOL_VERSION_1); out.writeObject(new Ticket()); });
        sample("aborted", (Object) new Object[] {"written", new Refusing(), "lost"});
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("write")) {
            dir = Path.of(args[1]);
            write();
            return;
        }
        TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
        var stdout = new PrintStream(System.out, true, "UTF-8");
        for (String file : Arrays.copyOfRange(args, 1, args.length)) {
            var values = new ArrayList<Object>();
            try (var in = new ObjectInputStream(new FileInputStream(file))) {
                while (true) values.add(in.readObject());
            } catch (EOFException end) {
                var line = new StringBuilder(Arrays.deepToString(values.toArray())).append(" sizes");
                for (Object value : values) if (value instanceof Map<?, ?> map) line.append(" ").append(map.size());
                stdout.println(line);
            }
        }
    }
}
