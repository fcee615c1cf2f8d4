package lookupd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.ref.Cleaner;

/**
 * A client of liblookup. It serves one call at a time, so give each thread its own: those of one
 * process share their tables. A call that fails throws LookupException, and an interrupt ends one
 * that is waiting.
 */
public final class Client implements AutoCloseable {
    private static final Cleaner CLEANER = Cleaner.create();

    private final Cleaner.Cleanable cleanable;
    private long handle;

    public Client() {
        this(Options.fromEnvironment());
    }

    /** Connects on first use. */
    public Client(Options options) {
        Native.load();
        long opened = Native.open(
                Strings.pack(options.url, options.token, options.tokenFile, options.caFile,
                        options.certificateFile, options.keyFile),
                options.timeoutMillis, options.retryMillis);
        handle = opened;
        cleanable = CLEANER.register(this, () -> Native.close(opened));
    }

    /** The query that gets the version now served, or else fails, on any daemon. */
    public synchronized Query pin(Query query) {
        return query.withVersion(Native.pin(handle(), query.packed));
    }

    /** Null for a miss and for a null. */
    public String get(Query query, String key) {
        return lookup(query, Keys.of(key)).text(0);
    }

    /** A cell for each key, all from one version. */
    public synchronized Cells lookup(Query query, Keys keys) {
        return new Cells(Native.vector(handle(), query.packed, keys.count, keys.packed, keys.size,
                keys.hasIntegers, null, 0));
    }

    /** The same for a table with a key and a range, with a point in text for each key. */
    public synchronized Cells lookupAt(Query query, Keys keys, Keys points) {
        if (points.count != keys.count || points.hasIntegers) {
            throw new IllegalArgumentException("each key needs one point, in text");
        }
        return new Cells(Native.vector(handle(), query.packed, keys.count, keys.packed, keys.size,
                keys.hasIntegers, points.packed, points.size));
    }

    /** The keys that have this value. */
    public synchronized Cells keysOf(Query query, String value) {
        return new Cells(Native.reverse(handle(), query.packed, value.getBytes(UTF_8)));
    }

    /** Whether the last answer was read in this process, and not over HTTP. */
    public synchronized boolean isLocal() {
        return Native.isLocal(handle());
    }

    /** A client that is no longer reachable is closed too. */
    @Override
    public synchronized void close() {
        handle = 0;
        cleanable.clean();
    }

    private long handle() {
        if (handle == 0) {
            throw new IllegalStateException("the client is closed");
        }
        return handle;
    }
}
