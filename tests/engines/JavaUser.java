import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.time.Instant;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import lookupd.*;

/** Prints a line for each use of the binding. test_java.py swaps the table when it says so. */
public class JavaUser {
    static void show(String name, Supplier<Object> call) {
        Object result;
        try {
            result = call.get();
        } catch (LookupException failure) {
            result = failure.status();
        } catch (RuntimeException failure) {
            result = failure.getClass().getSimpleName();
        }
        if (result instanceof Cells cells) {
            result = IntStream.range(0, cells.count())
                    .mapToObj(i -> cells.type(i) + " " + cells.text(i)).toList();
        }
        System.out.println(name + ": " + result);
    }

    static Query ship(Query query) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(query);
        }
        var in = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray()));
        return (Query) in.readObject();
    }

    public static void main(String[] arguments) throws Exception {
        Client client = new Client();
        Query table = new Query("t");
        Query pinned = ship(client.pin(table));
        Instant then = Instant.now();
        show("text", () -> client.lookup(table, Keys.of("1", "\u00e9\ud83d\ude00", "n", "x",
                null)));
        show("local", client::isLocal);
        show("integers",
                () -> client.lookup(table, new Keys().addNull().add(1).add(Long.MAX_VALUE)));
        show("none", () -> client.lookup(table, new Keys()));
        show("reverse", () -> client.keysOf(table, "old"));
        show("mixed", () -> new Keys().add(1).add("1"));
        show("past the end", () -> client.lookup(table, Keys.of("1")).offset(1));
        show("no table", () -> client.get(new Query("absent"), "1"));
        show("no version", () -> client.get(table.withVersion("0".repeat(99)), "1"));

        System.out.println("swap");
        new BufferedReader(new InputStreamReader(System.in)).readLine();
        show("versions", () -> List.of(client.get(pinned, "1"), client.get(table.asOf(then), "1"),
                client.get(table, "1")));
        client.close();
        client.close();
        show("closed", () -> client.get(table, "1"));

        Options options = Options.fromEnvironment();
        options.token = "wrong";
        show("denied", () -> new Client(options).get(table, "1"));
        options.url = arguments[0];
        options.timeoutMillis = -1;
        Thread.currentThread().interrupt();
        show("interrupted", () -> new Client(options).get(table, "1"));
    }
}
