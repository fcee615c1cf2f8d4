package lookupd.trino;

import static io.trino.spi.StandardErrorCode.GENERIC_INTERNAL_ERROR;

import io.trino.spi.TrinoException;
import io.trino.spi.connector.ConnectorSession;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Function;
import lookupd.Query;

/**
 * The version of each table that each query uses.
 *
 * <p>Daemons swap at different moments, so no rule that each node applies alone, such as the
 * query's start time, makes them agree. Nor can a plugin put anything into the plan beside an
 * argument that varies. So the coordinator chooses once, and each worker asks it.
 */
final class Versions {
    /** One query's use of one table. Its start is by the coordinator's clock, in milliseconds. */
    record Use(String queryId, long start, String table) {}

    /** Trino does not tell a function that a query has ended, so the least recently used go. */
    private static final int KEPT = 100_000;

    private static volatile Versions node;

    private final Map<Use, Choice> choices = new LinkedHashMap<>(16, 0.75f, true);
    private final Function<Use, String> source;
    private final boolean isCoordinator;
    private long latestForgottenStart = Long.MIN_VALUE;

    private Versions(boolean isCoordinator, Function<Use, String> source) {
        this.isCoordinator = isCoordinator;
        this.source = source;
    }

    static void start(NodeConfig config) {
        if (Boolean.parseBoolean(config.get("coordinator", "true"))) {
            node = new Versions(true,
                    use -> Daemon.ask(client -> client.pin(new Query(use.table()))).version());
            VersionService.serve(node::get);
        } else {
            node = new Versions(false, new Coordinator(config)::version);
        }
    }

    /** For a table's name, or for NAME/VERSION. No name has a slash. */
    static Query pin(ConnectorSession session, String table) {
        int slash = table.indexOf('/');
        if (slash >= 0) {
            return new Query(table.substring(0, slash)).withVersion(table.substring(slash + 1));
        }
        Use use = new Use(session.getQueryId(), session.getStart().toEpochMilli(), table);
        return new Query(table).withVersion(node.get(use));
    }

    private String get(Use use) {
        return choice(use).version(use);
    }

    private synchronized Choice choice(Use use) {
        Choice choice = choices.get(use);
        if (choice != null) {
            return choice;
        }
        if (isCoordinator && use.start() <= latestForgottenStart) {
            throw new TrinoException(GENERIC_INTERNAL_ERROR, "lookupd: the coordinator no longer "
                    + "knows which version of " + use.table() + " this query uses");
        }
        if (choices.size() == KEPT) {
            Use eldest = choices.keySet().iterator().next();
            choices.remove(eldest);
            latestForgottenStart = Math.max(latestForgottenStart, eldest.start());
        }
        choice = new Choice();
        choices.put(use, choice);
        return choice;
    }

    /** It has a lock of its own, so that a table that is still loading holds up no other. */
    private final class Choice {
        private String version;

        synchronized String version(Use use) {
            if (version == null) {
                version = source.apply(use);
            }
            return version;
        }
    }
}
