import com.caucho.hessian.io.*;
import java.io.*;
import java.math.BigDecimal;
import java.nio.file.*;
import java.util.*;

/** "write DIR [large]" makes the samples of this directory. "read FILE..." prints what Caucho's Hessian reads in each file. */
public class Peer {
    enum State { OPEN, PAID }

    static class Line implements Serializable {
        String sku;
        int quantity = 2;
        BigDecimal price = new BigDecimal("19.90");
        State state = State.PAID;

        Line(String sku) { this.sku = sku; }
        public String toString() { return sku + "x" + quantity + "@" + price + " " + state; }
    }

    static class Order implements Serializable {
        long id = 42;
        String owner = "alice";
        Date placed = new Date(1798902240000L);
        List<Line> lines = new ArrayList<>(List.of(new Line("pen"), new Line("ink")));
        Line last = lines.get(1);
        Map<String, Object> notes = new HashMap<>(Map.of("by", "alice"));

        public String toString() { return id + " " + owner + " " + placed.getTime() + " " + lines + " " + last + " " + notes; }
    }

    interface Writer { void write(AbstractHessianOutput out) throws IOException; }

    static Path dir;

    /** Debian's jar lacks the resource that registers BigDecimal. */
    static SerializerFactory factory() {
        var extra = new ExtSerializerFactory();
        extra.addSerializer(BigDecimal.class, new StringValueSerializer());
        extra.addDeserializer(BigDecimal.class, new BigDecimalDeserializer());
        var factory = new SerializerFactory(Peer.class.getClassLoader());
        factory.addFactory(extra);
        return factory;
    }

    /** Writes NAME1.bin and NAME2.bin, one in each version. */
    static void both(String name, Writer writer) throws IOException {
        for (int version = 1; version <= 2; version++) {
            try (var file = Files.newOutputStream(dir.resolve(name + version + ".bin"))) {
                AbstractHessianOutput out = version == 1 ? new HessianOutput(file) : new Hessian2Output(file);
                out.setSerializerFactory(factory());
                writer.write(out);
                out.flush();
            }
        }
    }

    static void write(boolean large) throws IOException {
        both("call", out -> out.call("place", new Object[] {"tok-1", new Order()}));
        both("reply", out -> out.writeReply(new Object[] {true, null, 0, 300, 70000, 1 << 30, 1L, 1L << 40, 0.0, 100.0, 12.25, 0.009, Math.PI,
            new Date(1), new byte[] {1, 2, 3}, "é😀\0", new int[] {1}, new int[] {2}, new UUID(1, 2), new java.sql.Timestamp(5),
            new TreeMap<>(Map.of(1, "one")), List.of("x").iterator()}));
        both("fault", out -> out.writeFault("ServiceException", "no stock", null));
        both("bare", out -> out.writeObject(new Order()));
        try (var file = Files.newOutputStream(dir.resolve("envelope2.bin"))) {
            var outer = new Hessian2Output(file);
            var out = new Deflation().wrap(outer);
            out.call("login", new Object[] {"alice"});
            out.close();
            outer.flush();
        }
        if (large) {
            both("large", out -> out.writeReply(new Object[] {"x".repeat(32767) + "😀".repeat(40000), "y".repeat(32768), new byte[100000]}));
        }
    }

    static Object read(String file) throws Throwable {
        var in = new BufferedInputStream(new FileInputStream(file));
        file = Path.of(file).getFileName().toString();
        boolean v1 = file.endsWith("1");
        if (!v1 && !file.contains("envelope")) in.skip(3); // the version
        AbstractHessianInput hessian = v1 ? new HessianInput(in) : new Hessian2Input(in);
        hessian.setSerializerFactory(factory());
        if (file.contains("envelope")) {
            var inner = new Deflation().unwrap((Hessian2Input) hessian);
            var values = new ArrayList<>();
            for (int i = 0; i < 4; i++) inner.read();
            values.add(inner.readString());
            for (int left = inner.readInt(); left > 0; left--) values.add(inner.readObject());
            return values;
        }
        if (!file.contains("call")) return hessian.readReply(Object.class);
        hessian.readCall();
        var values = new ArrayList<Object>(List.of(hessian.readMethod()));
        for (int left = v1 ? 2 : hessian.readMethodArgLength(); left > 0; left--) values.add(hessian.readObject());
        hessian.completeCall();
        return values;
    }

    public static void main(String[] args) throws Throwable {
        if (args[0].equals("write")) {
            dir = Path.of(args[1]);
            write(args.length > 2);
            return;
        }
        var stdout = new PrintStream(System.out, true, "UTF-8");
        for (String file : Arrays.copyOfRange(args, 1, args.length)) stdout.println(Arrays.deepToString(new Object[] {read(file)}));
    }
}
