package lookupd;

import java.io.Serializable;
import java.time.Instant;
import java.util.Objects;

/** What to ask. It is immutable, and once pinned gives one version in any thread or process. */
public final class Query implements Serializable {
    private static final long serialVersionUID = 1;

    private final String table;
    private final String column;
    private final String asOf;
    private final String version;
    final byte[] packed;

    /** For the table's value, else its whole row, from the version that is being served. */
    public Query(String table) {
        this(Objects.requireNonNull(table, "table"), null, null, null);
    }

    private Query(String table, String column, String asOf, String version) {
        this.table = table;
        this.column = column;
        this.asOf = asOf;
        this.version = version;
        packed = Strings.pack(table, column, asOf, version);
    }

    public Query withColumn(String name) {
        return new Query(table, name, asOf, version);
    }

    public Query withVersion(String id) {
        return new Query(table, column, null, id);
    }

    /** For the version that the daemon served at that moment. */
    public Query asOf(Instant moment) {
        return new Query(table, column, moment.toString(), null);
    }

    /** Null unless it is pinned. */
    public String version() {
        return version;
    }
}
